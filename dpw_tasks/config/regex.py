"""Regular expressions. Suites are written for Python's engine, which one cell can keep busy for hours.

dpw matches them with that of polars, which takes linear time and reads some signs differently.
"""

import re
import unicodedata
from functools import lru_cache

_ESCAPE = r"\\(?:[NpPx]\{[^}]*\}|x\w\w|u\w{4}|U\w{8}|0[0-7]{0,2}|[0-3][0-7]{2}|.)"
_TOKEN = (
    rf"(?P<escape>{_ESCAPE})"
    r"|\[(?P<negated>\^?+)(?P<members>(?:\\.|[^\\])(?:\\.|[^\]\\])*)\]"
    r"|(?P<repeat>[*+?]|\{(?:[0-9]+|[0-9]*,[0-9]*)\})(?P<possessive>\+?)"
    r"|(?P<comment>\(\?#[^)]*\))"
    r"|\(\?(?:<?[=!]|P=|[>(]|[a-zA-Z]*)|."
)
_RANGE_OR_MEMBER = re.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", re.DOTALL)
_REFUSED = {
    r"\(\?<?[=!]": "look-around",
    r"\(\?P=|\\[1-9]": "a back-reference",
    r"\(\?>": "an atomic group",
    r"\(\?\(": "a conditional group",
    r"\(\?[a-z]*a[a-z]*": "the flag (?a): write classes such as [0-9] instead",
}


def _character(token: str) -> str:
    """One character or escape, in a form that means the same inside a class and outside."""
    if token.startswith(r"\N{"):
        token = unicodedata.lookup(token[3:-1])
    elif re.fullmatch(r"\\[0-7]+", token):
        token = chr(int(token[1:], 8))
    elif re.match(r"\\[A-Za-z0-9]", token):
        return token
    return rf"\x{{{ord(token[-1]):x}}}"


def _class(negated: str, members: str) -> str:
    if re.search(r"\[:[a-z]+:$", members):
        raise ValueError(
            "it holds a POSIX class, which Python reads as plain letters: write [a-z] or the like"
        )
    pairs = _RANGE_OR_MEMBER.findall(members)
    ends = ([_character("\b" if end == r"\b" else end) for end in pair if end] for pair in pairs)
    return f"[{negated}{''.join(map('-'.join, ends))}]"


def _translated(token: re.Match[str]) -> str:
    for form, feature in _REFUSED.items():
        if re.fullmatch(form, token[0]):
            raise ValueError(f"dpw cannot match a regular expression with {feature}")
    if token["possessive"]:
        raise ValueError("dpw cannot match a regular expression with a possessive quantifier, such as *+")
    if token["members"]:
        return _class(token["negated"], token["members"])
    if token["escape"] or token[0] in "{}]":
        return r"\z" if token[0] == r"\Z" else _character(token[0])
    return "" if token["comment"] else token[0].replace("{,", "{0,")


@lru_cache(maxsize=1024)
def for_polars(pattern: str) -> str:
    """The pattern that matches in polars what this one does in Python. Raises ValueError if there is none."""
    import polars as pl

    verbose = re.match(r"\(\?[a-z]*x[a-z]*\)", pattern)
    tokens = _TOKEN.replace("(?P<comment>", r"(?P<comment>#[^\n]*|") if verbose else _TOKEN
    try:
        translated = re.sub(tokens, _translated, pattern, flags=re.DOTALL)
        pl.Series([""]).str.contains(translated)
    except (KeyError, pl.exceptions.PolarsError):
        raise ValueError(f"the regular expression {_fault(pattern)}") from None
    return translated


def _fault(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return f"is not valid: {error}"
    return "is too large or too deeply nested: shorten its repeats"
