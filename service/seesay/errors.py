from collections.abc import Sequence
from typing import Any, Protocol

from starlette.exceptions import HTTPException


class SetupError(Exception):
    """Seesay cannot start as it is set up. The message tells a user why."""


class Refused(HTTPException):
    """A request is turned down. The message tells a user why."""

    def __init__(self, status: int, message: str, retry_after_s: int | None = None) -> None:
        super().__init__(status, message, {"Retry-After": str(retry_after_s)} if retry_after_s else None)


class Invalid(Protocol):
    def errors(self) -> Sequence[Any]: ...


def explain(error: Invalid) -> str:
    """Names each wrong field, without its value, which may be a secret or very long."""
    problems = [(".".join(map(str, problem["loc"]))[:100], _in_words(problem)) for problem in error.errors()[:10]]
    text = "; ".join(f"{field}: {message}" if field else message for field, message in problems)
    return text.encode(errors="replace").decode()


def _in_words(problem: dict[str, str]) -> str:
    if problem["type"] == "extra_forbidden":
        return "Nothing of this name can be set"
    return problem["msg"].removeprefix("Value error, ")[:200]
