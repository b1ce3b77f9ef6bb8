"""The errors that users can fix, and "did you mean" suggestions for their messages."""

from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches

MAX_LISTED = 12
MAX_COMPARED_LENGTH = 200


class InputError(Exception):
    """Bad input. The message names the cause and the fix, and is shown without a traceback."""


class RunError(Exception):
    """A problem outside the sweep, such as a lost cluster, ended the run. No traceback is shown."""


def suggestion(wrong: object, valid: Iterable[str]) -> str:
    """Return a sentence that names the valid word that was probably meant, or else the choices."""
    words = closest_first(wrong, valid)
    if meant := misspelt(wrong, words):
        return f"Did you mean '{meant}'?"
    more = f" and {len(words) - MAX_LISTED:,} more" if len(words) > MAX_LISTED else ""
    return f"The choices are {', '.join(map(repr, words[:MAX_LISTED]))}{more}." if words else ""


def misspelt(wrong: object, valid: Iterable[str]) -> str | None:
    """Return the valid word that `wrong` resembles, begins or ends, or None if there is none."""
    typed, words = str(wrong).lower(), {word.lower(): word for word in valid}
    longer = [word for word in words if word.startswith(typed) or word.endswith(typed)]
    found = get_close_matches(typed, words, n=1) or (longer if len(typed) > 2 else [])
    return words[found[0]] if found else None


def closest_first(wrong: object, valid: Iterable[str]) -> list[str]:
    """Return the valid words, sorted from the most to the least similar to `wrong`."""
    typed = str(wrong).lower()[:MAX_COMPARED_LENGTH]
    return sorted(
        sorted(set(valid)), key=lambda word: -SequenceMatcher(None, word.lower(), typed).ratio()
    )
