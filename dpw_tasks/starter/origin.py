"""Where a starter monitor's table is, as dpw reads it now and as the config names it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

URL_VARIABLE = "DPW_DATA_URL"
_VARIABLE = r"\$\{\w+\}"
_SECRET = r"(?is)://[^:/]*:.+@|(pass|pwd|token|secret|key|credential|odbc_connect)[^=&;/]*=[^&;]"
_DATABASE_FILE = r"((?:sqlite|duckdb)(?:\+\w+)?:///)([^/$].*)"


@dataclass(frozen=True)
class Origin:
    data: str  # a path, or with `table` a database's URL
    table: str | None = None

    @property
    def name(self) -> str:
        """The table's own, or the last part of the path that is no pattern, without its endings."""
        if table := self.table or (self.data.startswith("iceberg://") and Path(self.data).name):
            return re.sub(r"[^\w-]+", "_", table.rpartition(".")[2]).strip("_") or "monitor"
        names = (re.split(r"[.*?\[]", part)[0].strip("-_ ") for part in reversed(Path(self.data).parts))
        return next((name for name in names if name.strip("/")), "monitor")

    @property
    def is_a_url(self) -> bool:
        """Of a database, by its form."""
        stores = "s3a?|gs|gcs|az|abfss?|iceberg|file|https?"
        return bool(re.fullmatch(rf"{_VARIABLE}|(?!({stores})://)[\w+]+://.*", self.data))

    @property
    def holds_a_secret(self) -> bool:
        """Whether a password or the like stands in the URL itself, and not in a variable that it names."""
        return bool(self.table and re.search(_SECRET, re.sub(_VARIABLE, "", self.data)))

    def keys(self, folder: Path) -> dict[str, str]:
        """Those of `data`, for a config in this folder. They may hold a secret."""
        if self.table is None:
            kept = "://" in self.data or Path(self.data).is_absolute()
            return {"path": self.data if kept else os.path.relpath(self.data, folder)}
        file = re.fullmatch(_DATABASE_FILE, self.data)
        return {"url": file[1] + os.path.relpath(file[2], folder) if file else self.data, "table": self.table}

    def keys_to_write(self, folder: Path) -> dict[str, str]:
        return self.keys(folder) | ({"url": f"${{{URL_VARIABLE}}}"} if self.holds_a_secret else {})
