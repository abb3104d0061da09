"""Shows on standard error how far the measuring has got."""

import shutil
import sys
import time

CLEAR_LINE = "\r\033[K"


class Progress:
    def __init__(self) -> None:
        self.terminal = sys.stderr.isatty()
        self.done = self.total = 0
        self.started = self.shown = time.monotonic()

    def expect(self, steps: int) -> None:
        self.total = steps

    def step(self, what: str) -> None:
        """Drawing wakes a terminal that competes for the CPUs, so it happens seldom."""
        self.done += 1
        now = time.monotonic()
        if now - self.shown < (0.5 if self.terminal else 10) and self.done > 1:
            return
        self.shown = now
        line = f"[{self.done}/{self.total}, {now - self.started:.0f} s] {what}"
        if self.terminal:
            width = shutil.get_terminal_size().columns - 1
            print(CLEAR_LINE + line[:width], end="", file=sys.stderr, flush=True)
        else:
            self.say(line)

    def say(self, text: str) -> None:
        print(CLEAR_LINE * self.terminal + text, file=sys.stderr)

    def finish(self) -> None:
        self.say(f"measured in {time.monotonic() - self.started:.1f} s")
