"""Recognises the names that people give to the parts of a split, such as `Test Set`."""

import re

from writerid_bench.data.samples import PARTS, Part

FILLER = r"(?:[\s\d_.()-]|data|set|split|part|images?|imgs?|samples?|scans?|files?|pages?)*"
PART = re.compile(rf"{FILLER}({'|'.join(PARTS)}){FILLER}")
UNCLEAR_PART = re.compile(
    rf"{FILLER}(?:eval(?:uation)?|hold_?out|train_?val){FILLER}|.+[_-](?:train|test|val){FILLER}"
)


def part_named(name: str) -> Part | None:
    match = PART.fullmatch(name.casefold())
    return PARTS[match[1]] if match else None


def names_a_split(name: str) -> bool:
    """Also true of names such as `eval` and `iam_test`, which are not read as a part."""
    return bool(part_named(name) or UNCLEAR_PART.fullmatch(name.casefold()))
