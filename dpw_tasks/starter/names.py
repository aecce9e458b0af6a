"""What a column's name suggests. A name is public, so this may be used on any table."""

import re
from collections.abc import Collection

_SITES = "clinic|hospital|site|facility|ward|department|region|district|precinct|branch|store|country|school"
_KINDS = "type|category|status|class|group|gender|sex|race|state|level|plan|channel|source"
_PEOPLE = "patient|person|user|customer|client|member|subject|employee|student|participant|account"
_PEOPLE += (
    "|cust|pat|pt|respondent|visitor|beneficiary|policyholder|claimant|citizen|subscriber|donor|individual"
)
_KEYS = "id|uuid|guid|key|pk"
_NUMBER = "number|num|nbr|no|nr"
_NUMBERED = "invoice|order|receipt|ticket|transaction|claim|booking|serial|tracking|reference|document|row"
_PERSONAL = (
    "ssn|mrn|nino|seqn|iban|e ?mail( address)?|phone( number| no)?|ip address|surname|"
    "(first|last|full|user|patient|customer) ?name|"
    "(account|card|passport|nhs|case|patient|record) (number|no)"
)
_UNITS = {
    "(.* )?age|age at .*|.* (years|yrs)": "years",
    ".* months": "months",
    ".* days|days .*": "days",
    "(.* )?(hours|hrs)": "hours",
    "(.* )?(minutes|mins)": "minutes",
    "(.* )?(seconds|secs)": "seconds",
    ".* (pct|percent)": "percentage points",
    ".* (usd|dollars)": "dollars",
    ".* (eur|euros)": "euros",
    ".* mmhg": "mmHg",
    **{f".* {unit}": unit for unit in ("ms", "kg", "cm", "mm", "km", "miles", "bytes")},
}


def _fits(pattern: str, name: str) -> bool:
    """Whether the name's words, in lower case and with a space between them, match."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()
    return bool(re.fullmatch(pattern, words))


def is_site(name: str) -> bool:
    """A place where rows come from, which may go wrong alone."""
    measure = _fits(".* (in|at|to|from|per|of) .*", name)  # time_in_hospital
    return not measure and _fits(f"(.* )?({_SITES})( (id|code|name))?", name)


def is_code(name: str) -> bool:
    """Numbers in it would stand for things, and not be amounts."""
    return _fits(f"(.* )?({_KEYS}|code|type|category|class|status|zip|fips)", name)


def is_personal(name: str) -> bool:
    """It tells one person from another, however few there are."""
    return _is_persons_id(name) or _fits(f"(.* )?({_PERSONAL})", name)


def _is_persons_id(name: str) -> bool:
    keyed = f"(.* )?({_PEOPLE}) ?({_KEYS}|{_NUMBER}|identifier|ref|code|hash)|({_KEYS}) ({_PEOPLE})"
    return _fits(f"{keyed}|patient|person|customer|user|client|participant|usubjid|subjid|uid|pid", name)


def person_among(columns: Collection[str]) -> str | None:
    """The column that is most likely to tell one person from another."""
    return next(filter(_is_persons_id, columns), None) or next(filter(is_personal, columns), None)


def is_serial(name: str) -> bool:
    """Whether the name suggests a serial number, such as an invoice's, or the index that pandas saves."""
    return _fits(f"(.* )?({_NUMBERED}) ?({_NUMBER})|invoice|index level [0-9]+|unnamed 0", name)


def is_identifier(name: str) -> bool:
    """`patient_id` is one, and `clinic_id` or `status_id` is not."""
    if is_site(name) or _fits(f"(.* )?({_KINDS}) ({_KEYS})", name):
        return False
    return is_personal(name) or _fits(f"(.* )?({_KEYS})", name)


def is_moment(name: str) -> bool:
    return _fits("(.* )?(date|datetime|timestamp|ts|epoch)|.*ed (at|on)", name) and not _fits(
        ".* to date", name
    )


def is_period(name: str) -> bool:
    return _fits("(.* )?(year|yr|quarter|month|week|day|weekday|period|cycle|wave|batch|season)", name)


def parts_of_a_date(columns: Collection[str]) -> list[str]:
    """A year alone may be a year of birth, but beside a month and a day it says when a row was made."""
    parts = [name for name in columns if _fits("year|month|day( of month)?|dayofmonth", name)]
    return parts if len(parts) > 2 else []


def unit_of(name: str) -> str | None:
    return next((unit for pattern, unit in _UNITS.items() if _fits(pattern, name)), None)
