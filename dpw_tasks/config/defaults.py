"""Settings that the monitors of one folder share."""

from pathlib import Path
from typing import Any

from dpw_tasks.errors import InputError

DEFAULTS_FILE = "_defaults.yaml"
DEFAULTS_FILES = (DEFAULTS_FILE, "_defaults.yml")
# The other sections are replaced whole. A monitor's own reference must not inherit `public: true`.
_MERGED_SECTIONS = ("data", "test", "budget", "schedule")
_REPLACES = {"path": ("url", "query", "table"), "url": ("path",), "query": ("table",), "table": ("query",)}


def defaults_beside(config: Path) -> Path | None:
    found = [config.parent / name for name in DEFAULTS_FILES if (config.parent / name).exists()]
    if len(found) > 1:
        raise InputError(f"Both {found[0]} and {found[1]} hold defaults. Keep one.")
    return found[0] if found else None


def with_defaults(own: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    both = [name for name in _MERGED_SECTIONS if name in own and name in defaults]
    return defaults | own | {name: _merged(own[name], defaults[name]) for name in both}


def _merged(own: Any, defaults: Any) -> Any:
    if not (isinstance(own, dict) and isinstance(defaults, dict)):
        return own
    replaced = {other for key in own if own[key] is not None for other in _REPLACES.get(key, ())}
    kept = {key: value for key, value in defaults.items() if key not in replaced}
    return kept | {key: _merged(value, kept.get(key)) for key, value in own.items()}
