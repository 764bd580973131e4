"""The errors and warnings that are meant for users to read."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class InputError(ValueError):
    """Bad input. The message names the file, column or patient, and the remedy."""

    def __init__(self, *problems: str, remedy: str = "") -> None:
        listed = [f"{len(problems)} problems:", *(f"- {problem}" for problem in problems)]
        super().__init__("\n".join([*(listed if len(problems) > 1 else problems), remedy]).strip())
        self.problems = problems


class FitError(RuntimeError):
    """A fit failed on valid input, for instance because training diverged."""


class OntramWarning(UserWarning):
    """Something about the data that a reader of the results must know."""


class Problems:
    """Gathers input errors, so that one run reports them all."""

    def __init__(self) -> None:
        self._messages: dict[str, None] = {}

    def add(self, *messages: str) -> None:
        self._messages |= dict.fromkeys(messages)

    @contextmanager
    def noted(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.add(*map(str, error.problems))

    def raise_any(self, remedy: str = "") -> None:
        if self._messages:
            raise InputError(*self._messages, remedy=remedy)


def warn(message: str) -> None:
    if (messages := _collected.get()) is None:
        warnings.warn(message, OntramWarning, stacklevel=2)
    elif message not in messages:
        messages.append(message)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Keep the messages of `warn` for a report, instead of raising them."""
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def listing(items: Iterable[object], limit: int = 8) -> str:
    """Quote the first few items, and count the rest."""
    texts = [repr(str(item)) for item in items]
    rest = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def suggestion(name: str, valid: Iterable[str], or_list: bool = True) -> str:
    """A sentence that offers the valid name nearest to `name`, or else all of them."""
    by_lower = {option.lower(): option for option in valid}
    if nearest := get_close_matches(name.lower(), by_lower, n=1):
        return f"Did you mean {by_lower[nearest[0]]!r}?"
    return f"Choose from {listing(by_lower.values(), limit=30)}." if or_list else ""
