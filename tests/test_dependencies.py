"""No version is allowed that is older than the one tested."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]
OWN = ("dpw_launcher", "dpw_tasks", "flows")


def requirements():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = settings["project"]
    extras = project["optional-dependencies"]
    for group, lines in {
        "": project["dependencies"],
        "build": settings["build-system"]["requires"],
        **extras,
    }.items():
        for needed in map(Requirement, lines):
            if needed.name != "dpw":
                yield group, canonicalize_name(needed.name), needed.specifier


def pins(file):
    lines = re.findall(r"(?m)^([\w.-]+)==(\S+)", (ROOT / file).read_text())
    return {canonicalize_name(name): Version(version) for name, version in lines}


def test_each_lower_bound_of_an_install_is_pinned_for_the_tests_of_the_lowest_versions():
    lowest = pins("constraints-lowest.txt")
    for group, name, bounds in requirements():
        if group not in ("dev", "build", "benchmarks"):
            floors = [Version(bound.version) for bound in bounds if bound.operator in (">=", "==")]
            assert floors == [lowest.get(name)], name


def test_each_requirement_is_pinned_within_its_bounds():
    recent = pins("constraints.txt")
    for _, name, bounds in requirements():
        assert recent[name] in bounds, name


def test_each_library_that_dpw_imports_is_declared():
    """One that came only with another could be of any version."""
    source = "\n".join(file.read_text() for package in OWN for file in (ROOT / package).rglob("*.py"))
    imported = set(
        re.findall(r"(?m)^ *(?:from (?=\S+ import )|import (?=[\w.]+(?: as \w+)?(?:  #|$)))(\w+)", source)
    )
    libraries = imported - {*OWN, *sys.stdlib_module_names, "pydantic_core"}  # pydantic pins its core
    declared = {name for group, name, _ in requirements() if group not in ("dev", "build")}
    providers = packages_distributions()
    assert {"typer", "pandas"} <= libraries
    assert {
        name for name in libraries if declared.isdisjoint(map(canonicalize_name, providers[name]))
    } == set()
