"""Where dpw's own processes start: the command, its servers, and a work pool's runs.

Prefect's users often have a `flows` package of their own on the path. Importing this module makes `flows`
mean the one that was installed beside it, so no process that runs a user's flows should import it.
"""

import atexit
import os
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any


def _claim_flows() -> None:
    own = Path(__file__).resolve().parents[1] / "flows" / "__init__.py"
    if Path(getattr(sys.modules.get("flows"), "__file__", None) or "").resolve() == own:
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == "flows"]:
        del sys.modules[name]
    spec = spec_from_file_location("flows", own)
    assert spec and spec.loader
    sys.modules["flows"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["flows"])


_claim_flows()


def _skip_teardown(codes: list[object]) -> None:
    """To free the libraries' objects one by one would take a tenth of a small run."""
    if codes and isinstance(codes[0], int):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(codes[0])


def main() -> None:
    codes: list[object] = []
    atexit.register(_skip_teardown, codes)  # it runs last, after all threads and other exit handlers
    import_module("flows.lazy_gc")
    try:
        import_module("flows.cli").main()
    except SystemExit as ending:
        codes.append(ending.code)
        raise


def __getattr__(name: str) -> Any:
    """The flows, for a deployment's entry point. They are loaded late, since Prefect is slow to import."""
    if name.startswith("dpw_"):
        return getattr(import_module("flows.orchestrate.audits"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
