"""Follows the tutorials as a reader would.

It runs each `sh` block, and saves each `yaml` block that begins with a file's name. A `console` block
installs or starts something that keeps running, and is left out.

The noise can add an alarm on a quiet day, so the test asks only for what the story cannot do without. The
blizzard and the planted fault are each about twice their limit, a hundred rows or more past it. The verdict's
noise has a scale of a few rows, so they are missed far less than once in 10,000 runs.
"""

import re
import runpy
import shlex
import sys
from pathlib import Path

import yaml
from typer.testing import CliRunner

from flows.cli import app
from testkit.chance import THREE_TRIES
from testkit.webhook import Receiver

pytestmark = THREE_TRIES

ROOT = Path(__file__).parents[2]
STORY = ("first-monitor", "first-alert", "keep-it-running")


def merged(settings, more):
    if not (isinstance(settings, dict) and isinstance(more, dict)):
        return more
    return settings | {key: merged(settings.get(key), value) for key, value in more.items()}


def save(block):
    if named := re.match(r"# (\S+\.yaml)\n", block):
        file = Path(named[1])
        before = yaml.safe_load(file.read_text()) if file.exists() else {}
        file.write_text(yaml.safe_dump(merged(before, yaml.safe_load(block)), sort_keys=False))


def run(line, monkeypatch):
    program, *words = shlex.split(line, comments=True)
    if program == "python":
        monkeypatch.setattr(sys, "argv", words)
        runpy.run_path(ROOT / "examples/tutorial" / words[0])
        return ""
    assert program == "dpw"
    outcome = CliRunner().invoke(app, words)
    assert outcome.exit_code in ((0, 3) if words[0] in ("run", "backfill") else (0,)), outcome.output
    return outcome.output


def sentences_without_figures(block):
    return [
        line
        for line in block.splitlines()
        if re.fullmatch(r"[\w ,:-]+\.", line) and not re.search(r"\d", line)
    ]


def test_the_story_goes_as_it_is_told(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DPW_STORE", f"sqlite:///{tmp_path / 'store.db'}")
    pages = "".join((ROOT / f"docs/tutorials/{name}.md").read_text() for name in STORY)
    printed, shown = "", []
    with Receiver() as target:
        monkeypatch.setenv("DRIFT_ALERT_URL", target.url)
        for language, block in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", pages):
            if language == "sh":
                printed += "".join(run(line, monkeypatch) for line in block.splitlines())
            elif language == "yaml":
                save(block)
            elif language == "text":
                shown += sentences_without_figures(block)

    told = "\n".join(message["message"] for message in target.messages)
    seen = " ".join((printed + told).split())
    assert shown
    assert [sentence for sentence in shown if sentence not in seen] == []
    assert "learning" in seen
    assert "dpw flights: drift in 2013-03-01" in target.titles
    assert "- distance" in told
    assert re.search("No longer flagged:.* 2013-02-08, 2013-02-09", seen)
    assert Path("dpw-report.html").stat().st_size
