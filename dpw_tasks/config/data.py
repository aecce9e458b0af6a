"""Where the rows are, how they are written, and how they fall into windows."""

import codecs
import re
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, PrivateAttr, SecretStr, field_validator, model_validator

from dpw_tasks.config.base import Duration, Location, Name, Section, Texts, Zone, fold
from dpw_tasks.config.dates import DateFormat

Format = Literal["csv", "parquet", "ndjson", "ipc", "excel"]
IN_MEMORY = "the frame"  # stands for `path` when a frame is given and the config names no file

_PERIOD = re.compile(r"([1-9]\d{0,3}) ?(mo|m|h|d|w|q|y)")
_NUMBER = re.compile(r"[+-]?(\d{1,18}(\.\d{0,12})?|\.\d{1,12})")
_NAME_PART = r'"((?:[^"]|"")+)"|`([^`]+)`|\[([^\]]+)\]|([^."`\[]+)'
_MONTHS = {"mo": 1, "q": 3, "y": 12}
_MINUTES = {"m": 1, "h": 60, "d": 1440, "w": 10080}


class WindowSettings(Section):
    column: Name
    """The column that says which window a row lies in. Its values are public, unless membership is hidden."""
    every: str | None = None
    """A length of time, written as a count of m, h, d, w, mo, q or y, such as 1mo. Or a number, for a column
    of numbers. If absent, each label is a window."""
    timezone: Zone = "UTC"
    """The zone of the windows' edges, and of timestamps that name none."""
    start: str | None = None
    """Where windows begin: an ISO date or time, a number or a label. Earlier rows are left out. By default
    windows begin at midnight, on Monday, on the 1st, or at 0."""
    labels: Texts = ()
    """The only windows, oldest first. With `every`, each label names a period. Other rows are left out."""
    delay: Duration = timedelta(0)
    """How long after its end a window of time counts as complete. Set it to allow for late rows."""
    format: DateFormat | None = None
    """How dates are written, such as %d/%m/%Y, epoch_ms or excel. ISO dates need none."""
    immutable: bool = False
    """Declares that a row never changes window, though it may be deleted. dpw cannot check that."""

    @property
    def timed(self) -> bool:
        return bool(self.every and _PERIOD.fullmatch(self.every))

    @property
    def period(self) -> int | timedelta:
        """A time window's length: a number of months, or a fixed length."""
        match = _PERIOD.fullmatch(self.every or "")
        assert match
        count, unit = int(match[1]), match[2]
        return count * _MONTHS[unit] if unit in _MONTHS else timedelta(minutes=count * _MINUTES[unit])

    def wall_time(self, written: str) -> datetime:
        """An ISO year, month, date or time, on the clock of the windows' zone."""
        moment = datetime.fromisoformat(written + {4: "-01-01", 7: "-01"}.get(len(written), ""))
        if not 1000 <= moment.year < 9000:
            raise ValueError("the year is out of range")
        return moment.astimezone(ZoneInfo(self.timezone)).replace(tzinfo=None) if moment.tzinfo else moment

    @field_validator("every")
    @classmethod
    def _length(cls, every: str | None) -> str | None:
        if every is None or _PERIOD.fullmatch(every) or (_NUMBER.fullmatch(every) and Decimal(every) > 0):
            return every
        raise ValueError("write a whole number and one of m, h, d, w, mo, q, y, or a positive number")

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        if not self.timed:
            if self.format or self.delay or self.timezone != "UTC":
                raise ValueError("format, delay and timezone need `every` to be a length of time, such as 1d")
            if self.every and self.start and not _NUMBER.fullmatch(self.start):
                raise ValueError("start must be a number, since every is")
            return self
        if self.period > (1200 if isinstance(self.period, int) else timedelta(days=36500)):  # type: ignore[operator]
            raise ValueError("every is at most 100 years")
        if self.start is not None:
            try:
                day = self.wall_time(self.start).day
            except (ValueError, OverflowError):
                raise ValueError("write start as an ISO date or time, such as 2024-01-31T06:00") from None
            if isinstance(self.period, int) and day > 28:
                raise ValueError("windows of months must start on a day that every month has: 1 to 28")
        return self


class Unit(Section):
    column: Name
    """Rows that share this column's value are one person."""
    max_windows: int | None = Field(default=None, ge=1)
    """A person is counted in at most this many windows: the earliest that they appear in."""


class Storage(Section):
    """How to reach an object store. Keys default to the usual variables, and may use ${NAME}."""

    endpoint: SecretStr | None = None
    """A server other than the cloud's own."""
    region: SecretStr | None = None
    """S3: the bucket's region."""
    access_key_id: SecretStr | None = None
    """S3: the key's id."""
    secret_access_key: SecretStr | None = None
    """S3: the key's secret."""
    session_token: SecretStr | None = None
    """S3: the token of a temporary key."""
    service_account: SecretStr | None = None
    """Google Cloud Storage: the full path of a key file."""
    account_name: SecretStr | None = None
    """Azure: the storage account, with `account_key` or `sas_token`."""
    account_key: SecretStr | None = None
    """Azure: the account's key."""
    sas_token: SecretStr | None = None
    """Azure: a shared access signature."""
    credentials: Literal["keys", "role", "none"] = "keys"
    """`keys` takes them from here or from the usual variables. `role` takes them from the machine or pod that
    dpw runs on. `none` is for a public bucket."""


class HeldFrame:
    """Keeps a frame's cells out of whatever prints, compares, copies or pickles its config."""

    __slots__ = ("frame",)

    def __init__(self, frame: Any) -> None:
        self.frame = frame

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("A frame in memory stays in the process that holds it.")


def _flag_as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


class Data(Section):
    path: Location | None = None
    """A file, glob, folder or Delta table: relative to the config, or under s3://, gs://, az:// or abfss://.
    Or an Iceberg table, as iceberg://CATALOG/NAMESPACE.TABLE."""
    url: SecretStr | None = None
    """A database: SQLite, PostgreSQL, DuckDB, MySQL, MariaDB, a warehouse, or any other SQLAlchemy URL."""
    table: str | None = None
    """A table or view of that database, such as clinical.visits. Quote a name that holds a dot."""
    query: str | None = None
    """A SELECT on that database, in place of `table`."""
    window: WindowSettings | None = None
    """How rows fall into windows. If absent, the table is one batch, and each run is a new charge."""
    unit: Unit | None = None
    """Protect each person, and not each row."""
    hide_membership: bool = False
    """Protect being in the table too, so that row counts are noised. It needs window.start or
    window.labels."""
    max_age: Duration | None = None
    """If no complete window ended this recently, the result is `stale`."""
    format: Format | None = None
    """The kind of file, if its name does not say."""
    separator: str | None = None
    """One character, or `tab`. By default, whichever of , ; | and tab the header uses."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers written as text. The other mark then separates thousands."""
    encoding: str = "utf-8"
    """A text file's encoding, such as cp1252 or utf-16. A bad byte makes its cell invalid."""
    missing: Texts = ()
    """Marks for a missing value, such as -200, beside an empty cell and NA and its kin."""
    multiline: bool = True
    """Whether a quoted cell may hold line breaks. If false, each line is one row, whatever it holds."""
    escape: Literal['"', "\\"] = '"'
    """What stands before a quote inside a quoted cell: another quote, or a backslash, as Spark writes."""
    skip_empty_rows: bool = True
    """Whether a CSV or Excel row with no filled cell is padding. If false, it is a row of missing values."""
    sheet: str | None = None
    """Excel: the sheet's name. By default, the one that holds the columns."""
    storage: Storage = Storage()
    """How to reach S3, Google Cloud Storage or Azure. Each value may use ${NAME}."""
    catalog: dict[str, Annotated[SecretStr, BeforeValidator(_flag_as_text)]] = Field(default={})
    """PyIceberg's properties for the catalog of an iceberg:// path, such as uri. Each may use ${NAME}."""

    _folder: Path = PrivateAttr(default=Path())
    _frame: HeldFrame | None = PrivateAttr(default=None)

    def model_post_init(self, context: Any) -> None:
        self._folder = (context or {}).get("folder", Path())

    @property
    def folder(self) -> Path:
        """Where a database file's relative path begins: beside the config."""
        return self._folder

    @property
    def immutable(self) -> bool:
        return bool(self.window and self.window.immutable)

    @property
    def frame(self) -> HeldFrame | None:
        return self._frame

    def with_frame(self, frame: Any) -> Self:
        """These settings, with a polars or pandas frame read in place of the file or the database."""
        no_database = dict.fromkeys(("url", "table", "query"))
        copy = self.model_copy(update={"path": self.path or IN_MEMORY, **no_database})
        copy._frame = None if frame is None else HeldFrame(frame)
        return copy

    @property
    def table_path(self) -> list[str]:
        """The parts of `table`, without their quotes: its catalog, schema and name, as far as given."""
        parts = re.findall(_NAME_PART, self.table or "")
        return [doubled.replace('""', '"') or "".join(others) for doubled, *others in parts]

    @field_validator("table")
    @classmethod
    def _dotted_name(cls, table: str | None) -> str | None:
        if table is None:
            return None
        table = table.strip()
        if not (
            table.isprintable() and re.fullmatch(rf"(?:(?:{_NAME_PART})\.){{0,2}}(?:{_NAME_PART})", table)
        ):
            raise ValueError('write a table\'s name, such as visits, clinical.visits or clinical."v1.2"')
        if re.match(r"(?is)(select|with)\s.*\bfrom\b", table):
            raise ValueError("write a table's name here, and a SELECT under `query`")
        return table

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        separator = "\t" if separator in ("tab", r"\t") else separator
        if separator is not None and not re.fullmatch(r"[\x01\t\x1f !#-/:-@\\^`|~]", separator):
            raise ValueError('write one punctuation mark, such as ";", or tab')
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            b"a".decode(encoding, "replace")
        except (LookupError, ValueError):
            raise ValueError("name a text encoding, such as utf-8, cp1252 or utf-16") from None
        return codecs.lookup(encoding).name.removesuffix("-sig")

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        given = [key for key in ("path", "url", "table", "query") if getattr(self, key) is not None]
        if given not in (["path"], ["url", "table"], ["url", "query"]):
            raise ValueError("give either path, or url with one of table and query")
        if self.max_age is not None and not (self.window and self.window.timed):
            raise ValueError("max_age needs windows of time: set window.every, such as 1d")
        if self.unit and self.window and fold(self.unit.column) == fold(self.window.column):
            raise ValueError("unit and window must be different columns")
        by = self.window
        if self.hide_membership and by and not (by.labels or (by.timed and by.start)):
            way_out = (
                "Give window.start, the date of the first one"
                if by.timed
                else "List them in window.labels, oldest first"
            )
            raise ValueError(
                "with hide_membership the windows cannot come from the rows, since one row could make a "
                f"window appear. {way_out}"
            )
        return self
