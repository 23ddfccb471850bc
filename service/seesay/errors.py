from pydantic import ValidationError


class SetupError(Exception):
    """Seesay cannot start as it is set up. The message tells a user why."""


def explain(error: ValidationError) -> str:
    """Names each wrong field, without its value, which may be a secret or very long."""
    problems = [(".".join(map(str, problem["loc"])), problem["msg"][:200]) for problem in error.errors()]
    return "; ".join(f"{field}: {message}" if field else message for field, message in problems)
