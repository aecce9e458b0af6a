"""Value types shared by the config's sections."""

import os
import re
import unicodedata
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from dpw_tasks import limits
from dpw_tasks.errors import InputError


class Section(BaseModel):
    # The text under a key is its description in the JSON Schema.
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_section_has_no_keys(cls, value: Any) -> Any:
        return {} if value is None else value


def fold(name: str) -> str:
    """A column's name as it is matched: without regard to letter case or stray spaces."""
    if name.isascii() and name.isidentifier():  # only for speed: every file's header comes here
        return name.lower()
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


def _texts(listed: Any) -> Any:
    if isinstance(listed, str | int | float):
        listed = [listed]
    if isinstance(listed, list | tuple | range):
        return [_text(item) for item in listed]
    return listed


def _text(item: Any) -> Any:
    if isinstance(item, bool):
        return str(item).lower()
    return item.strip() if isinstance(item, str) else item


def _duration(value: Any) -> Any:
    if isinstance(value, timedelta):
        return value
    match = re.fullmatch(r"(\d{1,6}) ?([smhdw])", str(value))
    if not match:
        raise ValueError("write a whole number and one of s, m, h, d, w, such as 36h")
    unit = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}[match[2]]
    return timedelta(**{unit: int(match[1])})


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("name an IANA time zone, such as UTC or Europe/Paris") from None
    return name


def beside_config(path: str, info: ValidationInfo) -> str:
    """Resolve a path against the config's folder. A URL stays as it is."""
    folder = (info.context or {}).get("folder")
    if folder is None or "://" in path:
        return path
    return os.path.normpath(folder / Path(path).expanduser())


def reveal(secret: SecretStr) -> str:
    """The secret with each `${NAME}` taken from the environment, for the moment of use alone."""

    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"The config uses the environment variable {match[1]}, which is not set.")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", variable, secret.get_secret_value())


Duration = Annotated[
    timedelta, BeforeValidator(_duration), WithJsonSchema({"type": "string", "pattern": r"^\d+ ?[smhdw]$"})
]
LEAST_EPSILON = Decimal("0.000001")
Epsilon = Annotated[Decimal, Field(ge=LEAST_EPSILON, le=1_000_000)]
Location = Annotated[str, Field(min_length=1), AfterValidator(beside_config)]
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]
# A name that the store keeps. An accent typed another way must not open a second budget.
StoredName = Annotated[Name, AfterValidator(lambda name: unicodedata.normalize("NFC", name))]
Share = Annotated[float, Field(ge=0, le=1)]
Texts = Annotated[
    tuple[str, ...], Field(max_length=limits.CATEGORIES), BeforeValidator(_texts, list[str] | str)
]
Zone = Annotated[str, AfterValidator(_zone)]
