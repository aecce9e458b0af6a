"""A monitor's public settings, as the store keeps them."""

import hashlib
import json
import re
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, insert, select

from dpw_tasks.store import tables

if TYPE_CHECKING:
    from dpw_tasks.config import Monitor

_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/]*@|\?.*=.*")


def digest(value: Any) -> str:
    """A name for a public value. Never call it on anything made from cells or secrets."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def how_read(settings: dict[str, Any]) -> list[Any]:
    """The stored settings that say which table is read, and which window each of its rows falls in."""
    data = settings["data"]
    columns = [data.get("window", {}).get("column"), data.get("unit", {}).get("max_windows") and data["unit"]]
    place = [data.get("path"), data.get("query") or data.get("table")]
    return [*columns, *place, *map(data.get, ("sheet", "encoding", "decimal"))]


class Settings:
    """The settings that decide a result.

    Defaults are left out, so that a key added by a later version does not make old settings look changed.
    """

    def __init__(self, monitor: "Monitor") -> None:
        self.body: dict[str, Any] = monitor.model_dump(
            mode="json",
            by_alias=True,
            exclude_defaults=True,
            include={"data", "columns", "model", "segments", "volume", "reference", "test"},
            # A list of labels grows with the table, and like `immutable` decides nothing within a window.
            exclude={
                "data": {"url": True, "storage": True, "catalog": True, "window": {"labels", "immutable"}}
            },
        )
        for section in (self.body["data"], self.body["reference"]):
            if "://" in section.get("path", ""):
                section["path"] = _CREDENTIALS_IN_URL.sub("", section["path"])
        for column in self.body.setdefault(
            "columns", {}
        ).values():  # a field with a serializer keeps its default
            if column.get("categories", ()) is None:
                del column["categories"]
        if monitor.test.is_auto:  # its number follows the budget, which is no change of settings
            self.body["test"]["epsilon"] = "auto"
        self.digest = digest(self.body)

    def save(self, db: Connection) -> str:
        if db.scalar(select(tables.settings.c.digest).filter_by(digest=self.digest)) is None:
            db.execute(insert(tables.settings).values(digest=self.digest, body=self.body))
        return self.digest

    def changed_since(self, db: Connection, earlier: str) -> list[str]:
        """The keys that differ from the stored settings with that digest."""
        if earlier == self.digest:
            return []
        before = db.execute(select(tables.settings.c.body).filter_by(digest=earlier)).scalar_one()
        changed = []
        for name in self.body | before:
            now, then = self.body.get(name), before.get(name)
            if isinstance(now, dict) and isinstance(then, dict):
                changed += [f"{name}.{key}" for key in now | then if now.get(key) != then.get(key)]
            elif now != then:
                changed.append(name)
        return changed
