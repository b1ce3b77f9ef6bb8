"""The errors that users can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input. The message names the cause and the fix, and is shown without a traceback."""


class RunError(Exception):
    """Trouble outside the sweep has cut it short. It is shown in the same way."""


def suggestion(wrong: object, valid: Iterable[str]) -> str:
    """A sentence that names the valid word nearest to a wrong one."""
    by_lower_case = {word.lower(): word for word in valid}
    (nearest,) = get_close_matches(str(wrong).lower(), by_lower_case, n=1, cutoff=0)
    return f"Did you mean '{by_lower_case[nearest]}'?"
