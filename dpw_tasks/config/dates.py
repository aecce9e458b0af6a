"""How a config says that dates are written."""

from datetime import datetime, timedelta
from typing import Annotated, NamedTuple

from pydantic import AfterValidator


class Count(NamedTuple):
    """A time written as a number of steps since an origin."""

    origin: datetime
    step: float  # in microseconds
    in_utc: bool


_UNIX, _DAY = datetime(1970, 1, 1), timedelta(days=1) / timedelta(microseconds=1)
COUNTED_FORMATS = {
    "epoch_s": Count(_UNIX, 1e6, True),
    "epoch_ms": Count(_UNIX, 1e3, True),
    "epoch_us": Count(_UNIX, 1, True),
    "epoch_ns": Count(_UNIX, 1e-3, True),
    "excel": Count(datetime(1899, 12, 30), _DAY, False),  # right from March 1900, past Excel's false leap day
    "excel_1904": Count(datetime(1904, 1, 1), _DAY, False),
}


def _known(format: str) -> str:
    if "%" not in format and format not in COUNTED_FORMATS:
        raise ValueError(
            f"write format with strftime codes, such as %d/%m/%Y, or as one of {', '.join(COUNTED_FORMATS)}"
        )
    return format


DateFormat = Annotated[str, AfterValidator(_known)]
