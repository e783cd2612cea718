"""Values as people type them."""

import ast
import re
import tomllib
from decimal import Decimal
from typing import Any

from rayward_core.errors import BadInputError

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"\d{1,3}([,_' \xa0\u202f])\d{3}(\1\d{3})*", re.ASCII)
_MULTIPLES = {"k": 10**3, "m": 10**6}


def count(text: str) -> int:
    """A whole number, also as 1e6, 100k, 2.5M or 1,000,000."""
    digits = text.strip().lower()
    if _GROUPED.fullmatch(digits):
        digits = re.sub(r"\D", "", digits)
    if multiple := _MULTIPLES.get(digits[-1:]):
        digits = digits[:-1].rstrip()
    # Half of the world means a thousand by 1.000.
    ambiguous = not multiple and re.fullmatch(r"\d+\.\d{3}", digits)
    if ambiguous or not _NUMBER.fullmatch(digits):
        raise BadInputError(f"{text!r} is not a whole number such as 100000, 100,000, 100k or 1e5")
    number = Decimal(digits) * (multiple or 1)
    if number != number.to_integral_value():
        raise BadInputError(f"{text!r} is not a whole number")
    return int(number)


def value(text: str) -> Any:
    """What TOML or Python would make of it. Anything else is plain text, unless it sets out to be a list or a table."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if not text.startswith(("[", "(", "{")):
            return text
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        raise BadInputError(f"{text!r} is neither TOML nor Python; if it is text, put it in quotes") from None
