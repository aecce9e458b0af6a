"""The report in Debian's Firefox."""

import shutil

import pytest

from dpw_tasks.outputs.report import write_report
from testkit.firefox import firefox_tab
from testkit.pages import DESKTOP, OPEN_FOLDS, PHONE, assert_legible
from testkit.stored import add_clinics

READ_THE_MIDDLE_WINDOW = """() => {
  const chart = document.querySelector(".trend .canvas"), box = chart.getBoundingClientRect();
  chart.dispatchEvent(new PointerEvent("pointermove", { bubbles: true, clientX: box.x + box.width / 2 }));
  return document.querySelector(".readout").innerText;
}"""


def test_it_is_legible_and_its_script_runs(store, tmp_path):
    executable = shutil.which("firefox-esr") or pytest.skip("firefox-esr is not on PATH")
    add_clinics(store, "clinics")
    write_report(store, tmp_path / "report.html")
    with firefox_tab(executable, tmp_path / "profile") as tab:
        for width in (DESKTOP, PHONE):
            tab.show(tmp_path / "report.html", width)
            tab.evaluate(OPEN_FOLDS)
            assert_legible(tab)
            assert "2.3 years (1.7 to 2.9)" in tab.evaluate(READ_THE_MIDDLE_WINDOW)
