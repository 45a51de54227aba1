"""Answers to "tick all that apply", such as "cough;fever" or "1,3,5"."""

import re
from dataclasses import dataclass

from firmline._tables.columns.forms import LIST_SEPARATORS, Form

_MOST_OPTIONS = 100
_FEWEST_COMBINATIONS = 3
# This many different decimals would hardly all have a larger digit after the comma than before.
_FEWEST_RISING_PAIRS = 6
_CODE = re.compile(r"[1-9]?[0-9]")


@dataclass(frozen=True)
class Ticks:
    """`doubtful_cell` is one such as 1,5 if every cell could also be a number."""

    form: Form
    doubtful_cell: str | None
    is_likely: bool


def options_in(cell: str, separator: str) -> list[str]:
    # A data frame saves a list as "['a', 'b']", and a lone 3 as 3.0.
    is_bracketed = cell[:1] + cell[-1:] in ("[]", "{}")
    inside, padding = (cell[1:-1], " '\"") if is_bracketed else (cell, " ")
    parts = (part.strip(padding) for part in inside.split(separator))
    return [part[:-2] if re.fullmatch(r"[0-9]+\.0", part) else part for part in parts if part]


def find_ticks(cells: list[str | None]) -> Ticks | None:
    """From a column's different cells, if they are a few options in many combinations."""
    filled = [cell.lower() for cell in cells if cell]
    found = (_ticks(filled, form) for form in LIST_SEPARATORS)
    return next(filter(None, found), None)


def _ticks(cells: list[str], form: Form) -> Ticks | None:
    separator, options, lists = LIST_SEPARATORS[form], set[str](), list[list[str]]()
    for cell in cells:
        own = options_in(cell, separator)
        options.update(own)
        if len(options) > _MOST_OPTIONS or len(set(own)) < len(own):
            return None
        lists += [own] * bool(own)
    several = [own for own in lists if len(own) > 1]
    firsts, laters = {own[0] for own in lists}, {option for own in several for option in own[1:]}
    # In "Austin, TX" the later part never comes first.
    is_shared = len(firsts & laters) >= len(laters) / 2 and len(lists) > len(options)
    are_codes = all(map(_CODE.fullmatch, options))
    if len(several) < _FEWEST_COMBINATIONS or not is_shared or (separator == " " and not are_codes):
        return None
    if separator != "," or not all(option.lstrip("-").isdecimal() for option in options):
        return Ticks(form, None, is_likely=True)
    if any(len(own) > 2 for own in several) or any(", " in cell for cell in cells):
        return Ticks(form, None, is_likely=True)
    if not are_codes or any(own[1] == "0" for own in several):
        return None
    is_rising = all(int(first) < int(second) for first, second in several)
    return Ticks(form, ",".join(several[0]), is_rising and len(several) >= _FEWEST_RISING_PAIRS)
