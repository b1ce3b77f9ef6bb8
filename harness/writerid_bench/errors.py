"""The errors that users can fix."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

LISTED = 12
LONGEST_COMPARED = 200


class InputError(Exception):
    """Bad input. The message names the cause and the fix, and is shown without a traceback."""


class RunError(Exception):
    """Trouble outside the sweep has cut it short. It is shown in the same way."""


def suggestion(wrong: object, valid: Iterable[str]) -> str:
    """A sentence that names the valid word that was probably meant, or else lists the nearest."""
    words = closest_first(wrong, valid)
    if meant := misspelt(wrong, words):
        return f"Did you mean '{meant}'?"
    more = f" and {len(words) - LISTED:,} more" if len(words) > LISTED else ""
    return f"The choices are {', '.join(map(repr, words[:LISTED]))}{more}." if words else ""


def misspelt(wrong: object, valid: Iterable[str]) -> str | None:
    """The valid word that a wrong one resembles, or is the beginning or end of, if there is one."""
    typed, words = str(wrong).lower(), {word.lower(): word for word in valid}
    longer = [word for word in words if word.startswith(typed) or word.endswith(typed)]
    found = get_close_matches(typed, words, n=1) or (longer if len(typed) > 2 else [])
    return words[found[0]] if found else None


def closest_first(wrong: object, valid: Iterable[str]) -> list[str]:
    typed = str(wrong).lower()[:LONGEST_COMPARED]
    return sorted(
        sorted(set(valid)), key=lambda word: -SequenceMatcher(None, word.lower(), typed).ratio()
    )
