"""The manual's settings and commands are those of the code."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from flows.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_generated_pages_are_current():
    for page, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]().items():
        assert page.read_text() == text, "Run: python docs/generate.py"


def commands_in(page):
    for block in re.findall(r"(?ms)^```(?:sh|bash|console)\n(.*?)^```", page.read_text()):
        for line in re.findall(r"(?m)^dpw [^&>\n]*", block.replace("\\\n", "")):
            yield shlex.split(line, comments=True)[1:]


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands_in(page))], ids=lambda it: it.stem)
def test_each_command_that_a_page_shows_is_one_that_dpw_takes(page):
    root = get_command(app)
    for words in commands_in(page):
        command = root
        while words and words[0] in getattr(command, "commands", {}):
            command = command.commands[words.pop(0)]
        assert command is not root, words
        command.make_context("dpw", words)  # raises on an unknown flag, a bad value or a missing argument
