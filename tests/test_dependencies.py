"""No version is allowed that is older than the one tested."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]


def test_each_lower_bound_is_the_pinned_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        line for name, lines in project["optional-dependencies"].items() if name != "dev" for line in lines
    ]
    pins = (line.split("==") for line in (ROOT / "constraints.txt").read_text().split())
    pinned = {canonicalize_name(name): Version(version) for name, version in pins}
    lowest = {
        canonicalize_name(needed.name): Version(bound.version)
        for needed in map(Requirement, [*project["dependencies"], *extras])
        for bound in needed.specifier
        if bound.operator == ">="
    }
    assert "typer" in lowest
    assert lowest == {name: pinned[name] for name in lowest}
