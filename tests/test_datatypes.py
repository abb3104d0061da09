"""Datatypes and operators, beyond what the suite runs on every channel."""

import pytest
from harness import assert_ok


@pytest.mark.parametrize(("ranks", "types", "seed"), [(1, 1500, 2), (3, 300, 3)])
def test_random_types_match_their_type_maps(mpi, ranks, types, seed):
    assert_ok(mpi.run(ranks, "tests/suite/datatypes.c", types, seed))


def test_decoding_limits_and_bad_arguments(mpi):
    assert_ok(mpi.run(1, "tests/programs/types/calls.c"))


@pytest.mark.parametrize("ranks", [2, 5])
def test_user_operator_keeps_rank_order(mpi, ranks):
    assert_ok(mpi.run(ranks, "tests/programs/types/user_operator.c"))
