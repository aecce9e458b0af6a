"""A rule's `row_condition`, from each of the ways that Great Expectations writes one.

A text is parsed, and never run. As in pandas, a missing value satisfies `!=` and `not in`, and no other test.
"""

import ast
import re
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import model_validator

from dpw_tasks.config.base import Name, Section, Texts

_MOST_PARTS = 1000
_SYMBOLS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_SYMBOLS |= {ast.In: "IN", ast.NotIn: "NOT_IN"}
_MIRRORED = str.maketrans("<>", "><")
_NULL_TESTS = {"isnull": True, "isna": True, "is_null": True}
_NULL_TESTS |= {"notnull": False, "notna": False, "is_not_null": False}
# In pandas, & and | bind as loosely as `and` and `or`, and backticks quote a name.
_PANDAS_SYNTAX = re.compile(r"""(?P<text>"[^"]*"|'[^']*')|`(?P<name>[^`]*)`|(?P<joint>[&|])""")

Written = dict[str, Any]


class Condition(Section):
    operator: Literal["and", "or", "not", "null", "in", "==", "!=", "<", "<=", ">", ">="]
    parts: tuple["Condition", ...] = ()
    column: Name | None = None
    values: Texts = ()
    other_column: Name | None = None

    @property
    def columns(self) -> Iterator[str]:
        yield from filter(None, (self.column, self.other_column))
        for part in self.parts:
            yield from part.columns

    @model_validator(mode="after")
    def _is_whole(self) -> "Condition":
        joins, compares = self.operator in ("and", "or", "not"), not self.operator.isalpha()
        if not (self.parts if joins else self.column) or (
            compares and len(self.values) + bool(self.other_column) != 1
        ):
            raise ValueError(f"{self.operator} lacks a column or a value")
        return self


def _negated(condition: Written, negate: bool = True) -> Written:
    return {"operator": "not", "parts": [condition]} if negate else condition


def _comparison(column: str, operator: str, value: Any) -> Written:
    values = [
        v if isinstance(v, bool) else str(v) for v in (value if isinstance(value, list | tuple) else [value])
    ]
    if operator in ("==", "!=", "IN", "NOT_IN"):
        return _negated({"operator": "in", "column": column, "values": values}, operator in ("!=", "NOT_IN"))
    return {"operator": operator, "column": column, "values": values}


def _column(node: ast.expr) -> str | None:
    match node:
        case ast.Name(name) | ast.Call(ast.Name("col" | "Column"), [ast.Constant(str(name))]):
            return name
    return None


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Call(ast.Name("date"), [written]):
            return _literal(written)
    if (value := ast.literal_eval(node)) is None or isinstance(value, dict | set):
        raise ValueError
    return value


def _compared(left: ast.expr, operator: str, right: ast.expr) -> Written:
    first, second = _column(left), _column(right)
    if first and second:
        test = {"operator": operator.replace("!=", "=="), "column": first, "other_column": second}
        return _negated(test, operator == "!=")
    if first:
        return _comparison(first, operator, _literal(right))
    if second and "IN" not in operator:
        return _comparison(second, operator.translate(_MIRRORED), _literal(left))
    raise ValueError


def _from_tree(node: ast.expr) -> Written:
    match node:
        case ast.BoolOp(joint, parts):
            return {
                "operator": "and" if isinstance(joint, ast.And) else "or",
                "parts": [*map(_from_tree, parts)],
            }
        case ast.UnaryOp(ast.Not() | ast.Invert(), part):
            return _negated(_from_tree(part))
        case ast.Compare(left, operators, rights):
            steps = zip([left, *rights], (_SYMBOLS[type(o)] for o in operators), rights, strict=False)
            return {"operator": "and", "parts": [_compared(*step) for step in steps]}
        case ast.Call(ast.Attribute(subject, "isin" | "is_in"), [values]):
            return _compared(subject, "IN", values)
        case ast.Call(ast.Attribute(subject, test), []) if _column(subject):
            return _negated({"operator": "null", "column": _column(subject)}, not _NULL_TESTS[test.lower()])
    return _compared(node, "==", ast.Constant(True))


def _from_text(text: str) -> Written:
    def in_python(match: re.Match[str]) -> str:
        return match["text"] or {"&": " and ", "|": " or "}.get(match["joint"]) or f"col({match['name']!r})"

    tree = ast.parse(_PANDAS_SYNTAX.sub(in_python, text).strip(), mode="eval")
    if sum(1 for _ in ast.walk(tree)) > _MOST_PARTS:
        raise ValueError
    return _from_tree(tree.body)


def _from_json(written: Any) -> Written:
    def name(key: str) -> str:
        return str(written[key]["name"] if isinstance(written[key], dict) else written[key])

    if isinstance(written, str):
        return _from_text(written)
    match written["type"]:
        case "and" | "or" as joint:
            return {"operator": joint, "parts": [*map(_from_json, written["conditions"])]}
        case "nullity":
            test = {"operator": "null", "column": name("column")}
            return _negated(test, str(written["is_null"]).lower() != "true")
        case "comparison":
            return _comparison(name("column"), written["operator"], written["parameter"])
        case "column_comparison":
            return {
                "operator": written["operator"],
                "column": name("column"),
                "other_column": name("other_column"),
            }
    return _from_text(written["pass_through_filter"])


def read_condition(written: Any) -> Any:
    if isinstance(written, Condition) or (isinstance(written, dict) and "type" not in written):
        return written
    try:
        return _from_json(written)
    except (ValueError, SyntaxError, KeyError, TypeError, RecursionError, MemoryError):
        raise ValueError(
            "compare columns with values or with each other, and join with and, or and not, as in "
            "\"age >= 18 and ward in ['a', 'b'] and note.notnull()\""
        ) from None
