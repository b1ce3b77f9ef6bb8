"""What a check has found, and printing it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """The outcome of one check. The text of a warning or a failure says what to do."""

    subject: str
    text: str
    status: Literal["ok", "warning", "FAILED"] = "ok"


type Section = tuple[str, Iterable[Finding]]
"""The title of a machine or device, and the findings about it."""


def failure(subject: str, error: BaseException) -> Finding:
    """Return the finding of a check that has raised an error."""
    cause = str(error).strip().partition("\n")[0]
    return Finding(subject, f"{type(error).__name__}: {cause}", "FAILED")


def worst(findings: Sequence[Finding]) -> Finding:
    """Return the first failure among several processes' findings of one check, or else any."""
    return max(findings, key=lambda each: each.status == "FAILED")


def report(sections: Iterable[Section], print_line: Callable[[str], None]) -> bool:
    """Print each finding as it arrives, and return whether none has failed."""
    passed = True
    for title, findings in sections:
        print_line(title)
        for each in findings:
            print_line(f"  {each.status:8}{each.subject}: {' '.join(each.text.split())}")
            passed &= each.status != "FAILED"
    return passed
