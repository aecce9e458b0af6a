import pytest

from dpw_tasks.outputs.report import write_report
from testkit.pages import OPEN_FOLDS, opened


@pytest.fixture(scope="module")
def tab(browser, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text("<link rel=icon href=data:,>")
    with opened(browser, path) as page:
        yield page, path


@pytest.fixture
def show(tab):
    """Write a store's report, and show it."""

    def show(store, **options):
        page, path = tab
        write_report(store, path, **options)
        page.reload()
        page.evaluate(OPEN_FOLDS)
        return page

    return show
