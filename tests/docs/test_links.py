"""The links of the two pages that lie outside the site. `make docs` checks those of the manual."""

import re
from pathlib import Path

import pytest
from markdown import markdown

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "CHANGELOG.md"])
def test_each_link_leads_to_a_file_and_a_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text())
    assert links
    for file, anchor in links:
        target = ROOT / (file or page)
        assert target.exists(), file
        if anchor:
            headings = "\n".join(re.findall(r"(?m)^#+ .*", target.read_text()))
            assert f'id="{anchor}"' in markdown(headings, extensions=["toc"]), f"{file}#{anchor}"
