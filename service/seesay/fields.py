"""What users type, checked the same way in a request and in the config file."""

import re
import unicodedata
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, SecretStr, StringConstraints

from seesay_client.address import parse_address
from seesay_client.frames import InputError

Track = Literal["speech", "descriptions", "both"]


class Typed(BaseModel):
    """A mistyped field is an error, not a default."""

    model_config = ConfigDict(extra="forbid")


def valid_name(name: str) -> str:
    unmarked = "".join("_" if unicodedata.category(letter).startswith("M") else letter for letter in name)
    if not re.fullmatch(r"\w[\w .-]{0,63}", unmarked):
        raise ValueError(
            "A token's or stream's name is up to 64 letters, digits, underscores and, after the first, spaces, dots"
            " and dashes."
        )
    return name


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("No time zone has that name. They are written like Europe/London.") from None
    return name


def one_line(text: object) -> object:
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split()) if isinstance(text, str) else text


def address_of(*schemes: str) -> AfterValidator:
    def check(url: SecretStr) -> SecretStr:
        if len(url.get_secret_value()) > 4000:
            raise ValueError("An address has at most 4,000 characters.")
        try:
            parse_address(url.get_secret_value(), schemes)
        except InputError as error:
            raise ValueError(str(error)) from None
        return url

    return AfterValidator(check)


Name = Annotated[str, AfterValidator(valid_name)]
TimeZone = Annotated[str, StringConstraints(max_length=64), AfterValidator(_known_zone)]
Sentence = Annotated[str, StringConstraints(min_length=1, max_length=500), BeforeValidator(one_line)]
Context = Annotated[str, StringConstraints(max_length=500), BeforeValidator(one_line)]
WebAddress = Annotated[SecretStr, address_of("http", "https")]
