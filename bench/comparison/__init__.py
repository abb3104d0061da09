"""The parts of bench/compare."""


class Problem(Exception):
    """Something that the user has to put right. The text says what and how."""
