from pydantic import ValidationError
from starlette.exceptions import HTTPException


class SetupError(Exception):
    """Seesay cannot start as it is set up. The message tells a user why."""


class Refused(HTTPException):
    """A request is turned down. The message tells a user why."""

    def __init__(self, status: int, message: str, retry_after_s: int | None = None) -> None:
        super().__init__(status, message, {"Retry-After": str(retry_after_s)} if retry_after_s else None)


def explain(error: ValidationError) -> str:
    """Names each wrong field, without its value, which may be a secret or very long."""
    problems = [(".".join(map(str, problem["loc"])), problem["msg"][:200]) for problem in error.errors()]
    return "; ".join(f"{field}: {message}" if field else message for field, message in problems)
