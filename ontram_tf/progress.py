"""Progress and time left, on standard error: a bar in a terminal, plain lines in a log."""

import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from datetime import timedelta
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

_SECONDS_BETWEEN_LINES = 15


class Progress:
    """Counts steps of unequal cost. Time left comes from the pace of the later steps."""

    def __init__(self, title: str, steps: int, cost: float | None = None) -> None:
        self._title, self._steps, self._cost = title, steps, cost or steps
        self._done, self._spent = 0, 0.0
        self._printed = time.monotonic()
        self._marks: list[tuple[float, float]] = []  # cost spent, and when
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        columns = BarColumn(20), TextColumn("{task.description}", markup=False)
        self._bar = Bar(*columns, console=self._console, disable=not self._console.is_terminal)
        self._task = self._bar.add_task(title, total=self._cost)

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def advance(self, cost: float = 1) -> None:
        self._done += 1
        self._spent += cost
        self.show()

    def show(self, detail: str = "", cost_in_hand: float = 0) -> None:
        now, spent = time.monotonic(), self._spent + cost_in_hand
        parts = [f"{self._title} {self._done}/{self._steps}", detail]
        self._marks.append((spent, now))
        # The first steps include start-up and compiling, so they say little about the pace.
        earlier, then = self._marks[bisect_left(self._marks, (spent / 4, 0))]
        if self._done < self._steps and spent - earlier > self._cost / 500:
            seconds = (now - then) * max(self._cost - spent, 0) / (spent - earlier)
            parts.append(f"about {timedelta(seconds=round(seconds))} left")
        text = ", ".join(filter(None, parts))
        self._bar.update(self._task, completed=spent, description=text)
        due = now - self._printed > _SECONDS_BETWEEN_LINES or self._done == self._steps
        if self._bar.disable and due:
            self._console.print(text)
            self._printed = now


def track[Item](items: Iterable[Item], title: str, steps: int) -> Iterator[Item]:
    with Progress(title, steps) as progress:
        for item in items:
            yield item
            progress.advance()
