"""The few operations that each engine spells in its own way. SQLGlot translates all the rest."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

import sqlglot
from sqlglot import exp

Value = exp.Expr | str | float
_parsed = lru_cache(maxsize=None)(sqlglot.parse_one)


def expression(value: Value) -> exp.Expr:
    if isinstance(value, str):
        return exp.Literal.string(value)
    if isinstance(value, float):  # without an exponent, most engines would read a decimal
        written = repr(abs(float(value)))
        number = exp.Literal(this=written if "e" in written else f"{written}e0", is_string=False)
        value = exp.Neg(this=number) if value < 0 else number
    elif isinstance(value, int):
        value = exp.Literal.number(value)
    else:
        value = value.copy()
    is_compound = isinstance(value, exp.Binary | exp.Predicate | exp.Neg | exp.Not)
    return exp.Paren(this=value) if is_compound else value


def sql(template: str, dialect: str = "", /, **values: Value) -> exp.Expr:
    """The template with each :name filled in. A value becomes a node of the tree, and is never parsed."""
    tree = exp.Paren(this=_parsed(template, read=dialect).copy())
    for place in list(tree.find_all(exp.Placeholder)):
        place.replace(expression(values[place.name]))
    return tree.this.pop()


def is_plain(text: str) -> bool:
    """Whether every engine reads it alike between quotes, whatever the session's settings."""
    return bool(re.fullmatch(r"[ -&(-\[\]-~]*", text))


@dataclass(frozen=True)
class Dialect:
    """Templates in the engine's own SQL. None of them fails, on any value that it is given."""

    name: str  # SQLGlot's
    text: str  # any cell as text that equals no other text, whatever the column's collation
    matches: str  # whether :pattern is found in the text :x
    seconds: str  # from 1970 to a date, or to a time with no zone
    instant_seconds: str
    random: str  # uniform in [0, 1). Calls that differ in :n are independent
    # A key that orders rows at random, and cannot be predicted without :secret.
    secret_order: str
    to_double: str = "TRY_CAST(:x AS DOUBLE)"  # of text that is a plain number
    to_whole: str = "TRY_CAST(:x AS BIGINT)"  # of digits that fit
    floor: str = "CAST(FLOOR(:x) AS BIGINT)"  # of a number that fits
    positive_floor: str = floor
    lower: str = "LOWER(:x)"  # of ASCII text
    digest: str | None = None  # of a long text, where grouping may look only at its start
    odd_literal: str | None = None  # text that is not plain, from the :hex of its bytes
    # Ends a subquery, so that each of its expressions is worked out once and not wherever it is used.
    fence: tuple[str, int] | None = None
    nests: bool = False  # whether steps are subqueries, since it would store the rows of a WITH query
    grouping_sets: bool = False  # whether they are its quickest way to group one scan in several ways
    few_groups: str | None = None  # true of any whole number :x, and tells the planner to group by hashing
    exact_times: bool = False  # whether a timestamp compares with ISO text, in any session

    def __call__(self, operation: str, /, **values: Value) -> exp.Expr:
        return sql(getattr(self, operation), self.name, **values)

    def literal(self, text: str | bytes) -> exp.Expr:
        raw = text if isinstance(text, bytes) else text.encode()
        decoded = raw.decode(errors="replace")
        if self.odd_literal and not is_plain(decoded):
            return self("odd_literal", hex=exp.HexString(this=raw.hex()))
        return exp.Literal.string(decoded)

    def group_keys(self, text: exp.Expr) -> list[exp.Expr]:
        return [text.copy(), *([self("digest", x=text)] if self.digest else [])]

    def quoted(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)


# Casting a far date to a timestamp fails, and so would its epoch.
_POSTGRES_SECONDS = "CASE WHEN :x BETWEEN '0999-01-01' AND '9001-01-01' THEN DATE_PART('epoch', :x) END"
POSTGRES = Dialect(
    "postgres",
    text='CAST(:x AS TEXT) COLLATE "C"',
    matches=":x ~ :pattern",
    seconds=_POSTGRES_SECONDS,
    instant_seconds="DATE_PART('epoch', :x)",
    random="RANDOM()",
    secret_order="SHA256(CAST(:secret || RANDOM() AS BYTEA))",
    fence=("offset", 0),
    nests=True,
    # It expects a group for nearly every row, and would sort the rows once for each column. It takes each of
    # these to keep 1 row in 200. Should the groups prove many after all, its hash tables spill to disk.
    few_groups=":x + 1 = 1 + :x AND :x + 2 = 2 + :x AND :x + 3 = 3 + :x",
    grouping_sets=True,
    exact_times=True,
)
DUCKDB = Dialect(
    "duckdb",
    text='CAST(:x AS TEXT) COLLATE "binary"',
    matches="REGEXP_MATCHES(:x, :pattern)",
    seconds="EPOCH_US(TRY_CAST(:x AS TIMESTAMP)) / 1e6",
    instant_seconds="EPOCH_US(:x) / 1e6",
    random="RANDOM()",
    secret_order="SHA256(:secret || RANDOM())",
    grouping_sets=True,
    exact_times=True,
)
SQLITE = Dialect(
    "sqlite",
    # dpw adds FLOAT_TEXT, which spells a float as a row that is read does. A cast would keep only 15 digits.
    text="(CASE TYPEOF(:x) WHEN 'real' THEN FLOAT_TEXT(:x) ELSE CAST(:x AS TEXT) END) COLLATE BINARY",
    matches="CAST(:x AS BLOB) REGEXP :pattern",
    seconds="NULL",
    instant_seconds="NULL",
    random="(RANDOM() & 9007199254740991) / 9007199254740992e0",
    secret_order="RANDOM()",  # its generator is a stream cipher, keyed by the operating system
    to_double="CAST(:x AS REAL)",
    to_whole="CAST(:x AS INTEGER)",
    floor="CAST(:x AS INTEGER) - (:x < CAST(:x AS INTEGER))",  # not every build has FLOOR
    positive_floor="CAST(:x AS INTEGER)",
    odd_literal="CAST(:hex AS TEXT)",
    fence=("offset", 0),
)
MYSQL = Dialect(
    "mysql",
    text="IF(CHARSET(:x) = 'binary', CAST(:x AS BINARY), CAST(CONVERT(:x USING utf8mb4) AS BINARY))",
    matches="REGEXP_INSTR(CONVERT(:x USING latin1), :pattern) > 0",
    seconds="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', :x) / 1e6",
    instant_seconds=":x * 1e0",  # its operand is in seconds already
    random="RAND()",
    secret_order="SHA2(CONCAT(:secret, RAND()), 256)",
    lower="CAST(LOWER(CONVERT(:x USING latin1)) AS BINARY)",
    digest="IF(LENGTH(:x) > 250, SHA2(:x, 256), '')",
    odd_literal=":hex",
    fence=("limit", 2**63 - 1),
)
SPARK = Dialect(
    "spark",
    text="CAST(:x AS STRING)",
    matches=":x RLIKE :pattern",
    seconds="DATEDIFF(:x, DATE '1970-01-01') * 86400e0 + HOUR(:x) * 3600 + MINUTE(:x) * 60 "
    "+ EXTRACT(SECOND FROM :x)",
    instant_seconds="UNIX_MICROS(:x) / 1e6",
    random="RAND()",
    secret_order="SHA2(CONCAT(:secret, CAST(RAND() AS STRING)), 256)",
)
TRINO = Dialect(
    "trino",
    text="CAST(:x AS VARCHAR)",
    matches="REGEXP_LIKE(:x, :pattern)",
    # A double would round the last moment of a day up into the next.
    seconds="LEAST(TO_UNIXTIME(WITH_TIMEZONE(TRY_CAST(:x AS TIMESTAMP(12)), 'UTC')), "
    "TO_UNIXTIME(WITH_TIMEZONE(DATE_TRUNC('second', TRY_CAST(:x AS TIMESTAMP(12))), 'UTC')) + 0.999999e0)",
    instant_seconds="TO_UNIXTIME(:x)",
    random="RANDOM() + 0e0 * :n",  # it works out equal expressions of one SELECT only once
    secret_order="SHA256(TO_UTF8(:secret || CAST(RANDOM() AS VARCHAR)))",
)
CLICKHOUSE = Dialect(
    "clickhouse",
    text="toString(:x)",
    matches="match(:x, :pattern)",
    seconds="toInt64(toDate32(:x)) * 86400e0",
    instant_seconds="toFloat64(:x)",
    random="randCanonical(:n)",
    secret_order="SHA256(concat(:secret, toString(rand64())))",
    to_double="toFloat64OrNull(:x)",
    floor="accurateCastOrNull(floor(:x), 'Int64')",
    positive_floor="accurateCastOrNull(floor(:x), 'Int64')",
)
SNOWFLAKE = Dialect(
    "snowflake",
    text="COLLATE(CAST(:x AS VARCHAR), '')",
    matches="REGEXP_INSTR(:x, :pattern) > 0",
    seconds="DATE_PART(EPOCH_MICROSECOND, CAST(:x AS TIMESTAMP_NTZ)) / 1e6",
    instant_seconds="DATE_PART(EPOCH_MICROSECOND, :x) / 1e6",
    random="RANDOM() / 18446744073709551616e0 + 0.5e0",  # of a 64-bit integer
    secret_order="SHA2(:secret || CAST(RANDOM() AS VARCHAR), 256)",
    to_double="TRY_TO_DOUBLE(:x)",
)
_BIGQUERY_SECONDS = "UNIX_MICROS(CAST(:x AS TIMESTAMP)) / 1e6"
BIGQUERY = Dialect(
    "bigquery",
    text="COLLATE(CAST(:x AS STRING), '')",
    matches="REGEXP_CONTAINS(:x, :pattern)",
    seconds=_BIGQUERY_SECONDS,
    instant_seconds=_BIGQUERY_SECONDS,
    random="RAND()",
    secret_order="SHA256(CONCAT(:secret, CAST(RAND() AS STRING)))",
    to_double="SAFE_CAST(:x AS FLOAT64)",
    exact_times=True,  # and with no date
)
DATABRICKS = replace(SPARK, name="databricks")
