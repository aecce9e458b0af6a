import operator
import os
import sys
from functools import partial

import pytest

from dpw_tasks.statistics.processes import mapped


def test_values_come_in_order_from_other_processes_which_end_with_the_iterator():
    chatter = partial(print, "I" * 100_000, flush=True)
    results = mapped(operator.call, [chatter, *(partial(abs, -n) for n in range(20)), *[os.getpid] * 50], 2)
    assert next(results) == (chatter, None)
    assert [next(results)[1] for _ in range(20)] == list(range(20))
    others = {next(results)[1] for _ in range(20)}
    assert os.getpid() not in others
    results.close()
    for process in others:
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_what_a_process_fails_at_is_done_here():
    assert list(mapped(lambda n: -n, range(3), 2)) == [(0, 0), (1, -1), (2, -2)]  # no lambda is pickled
    results = mapped(int, ["1", "no number"], 2)
    assert next(results) == ("1", 1)
    with pytest.raises(ValueError, match="no number"):
        next(results)


def test_with_no_process_to_be_had_all_is_done_here(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    assert list(mapped(operator.call, [os.getpid], 2)) == [(os.getpid, os.getpid())]


def test_a_process_runs_no_file_that_lies_beside_a_users_script_or_notebook(tmp_path, monkeypatch):
    for folder, name in (("script", "sitecustomize"), ("notebook", "pickle")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / f"{name}.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.setattr(sys, "path", ["", str(tmp_path / "script"), *sys.path])
    monkeypatch.chdir(tmp_path / "notebook")
    ((_, process),) = mapped(operator.call, [os.getpid], 2)
    assert process != os.getpid()
    assert not (tmp_path / "ran").exists()
