"""A rule's regex matches as in Python, and so in Great Expectations, or is refused with the reason."""

import random
import re

import polars as pl
import pytest

from dpw_tasks.config.regex import for_polars
from dpw_tasks.sources.frames import rows_from_table
from testkit.reading import declared

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # Python's, about && in a class

CELLS = [
    "<b>",
    "b",
    "aaa",
    "aaaa",
    "a&b",
    "&",
    "~",
    "-",
    ",",
    "[",
    "]",
    "a{",
    "a{1, 2}",
    "a b",
    "é",
    "#",
    "a\bc",
]


@pytest.mark.parametrize(
    "pattern",
    [
        *(r"^\<b\>$", r"b\Z", "^a{,3}$", "^a{,}$", "^[a-c&&b]+$", "[a~~b]", "[+--]", "[[]", "[]a]", "[^]a]"),
        *("a{", "a{1, 2}", r"a\040b", r"[\b]", r"\é", r"\N{NUMBER SIGN}", "a(?#[)b", "(?i)^A+?$"),
        *("(?x) a [ ] b # or [ \n | [#]", r"(?P<x>\w)\b", r"[\u00e0-\xff]"),
    ],
)
def test_a_rule_fails_the_rows_that_python_would(pattern):
    columns = declared({"x": {"expect": {"type": "expect_column_values_to_match_regex", "regex": pattern}}})
    failed = rows_from_table({"x": CELLS}, columns).failures["x", 0]
    assert failed.tolist() == [not re.search(pattern, cell) for cell in CELLS]


def test_random_patterns_match_as_in_python():
    rng, cells, compared = random.Random(0), pl.Series(CELLS), 0
    pieces = [*"ab[[]]^$&&~--{},13()|*+?<>. ", r"\<", r"\Z", r"\b", r"\w", r"\]", r"\-", "{,2}"]
    for _ in range(3000):
        pattern = "".join(rng.choices(pieces, k=rng.randint(1, 7)))
        try:
            python, ours = re.compile(pattern), for_polars(pattern)
        except (re.error, ValueError) as error:
            assert isinstance(error, re.error) or "cannot match" in str(error), pattern
            continue
        assert cells.str.contains(ours).to_list() == [bool(python.search(cell)) for cell in CELLS], pattern
        compared += 1
    assert compared > 1000


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        *(("a(?=b)", "look-around"), ("(?<!a)b", "look-around"), (r"(a)\1", "back-reference")),
        *(("a*+a", "possessive"), ("(?>a)", "atomic"), ("[[:alpha:]]", "POSIX"), (r"(?a)\w", "flag")),
        *(("(a", "unterminated"), (r"\w{1000}{1000}", "multiple repeat"), (r"(\w{999}){999}", "too large")),
    ],
)
def test_a_refusal_gives_the_true_reason(pattern, reason):
    with pytest.raises(ValueError, match=reason):
        declared({"x": {"expect": {"type": "expect_column_values_to_match_regex", "regex": pattern}}})
