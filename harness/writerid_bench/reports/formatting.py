"""Formatting numbers for reports, and escaping users' text for Markdown and LaTeX."""

import html
import re
import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from writerid_bench.evaluation.statistics import Estimate


# Control characters, and the direction marks that would reverse the text after them.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

MARKDOWN_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "\\`*_[]|#"}
    | {char: f"&#{ord(char)};" for char in "~$@"}
    | {char: html.escape(char) for char in "<>&"}
)
BARE_URL = re.compile(r":(?=//)|(?<=www)\.", re.IGNORECASE)

LATEX_ESCAPES = {char: f"\\{char}" for char in "#$%&_{}"} | {
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"},
    **{'"': r"\texttt{\char34}", "[": "{[}", "]": "{]}", "*": "{*}", "-": "{-}"},
    **{"\N{EN DASH}": "--", "\N{EM DASH}": "---", "\N{DAGGER}": r"\dag{}"},
    **{"\N{MINUS SIGN}": "$-$", "\N{PLUS-MINUS SIGN}": r"$\pm$"},
    **{"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "ł": r"\l{}", "Ł": r"\L{}"},
}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
LATEX_ESCAPES |= {
    composed: f"\\{command}{{{letter}}}"
    for accent, command in ACCENTS.items()
    for letter in "acdeinorstuyzACDEINORSTUYZ"
    if len(composed := unicodedata.normalize("NFC", letter + accent)) == 1
}
_OTHER = f"[^ -~{re.escape(''.join(LATEX_ESCAPES))}]+"
LATEX_PIECE = re.compile(f"({_OTHER}(?: {_OTHER})*)|.")
LONE_HYPHEN = re.compile(r"(?<!-)\{-\}(?!-|\{-\})")
"""An escaped hyphen that needs no braces, since it has no neighbour to form a dash with."""


def percent(fraction: float, decimals: int = 1) -> str:
    """Format a fraction in percent, without the sign: 0.832 becomes "83.2"."""
    return f"{100 * fraction:.{decimals}f}"


fine_percent = partial(percent, decimals=2)
"""`percent` with two decimals, for the terminal, where a score is shown without an interval."""


def bits(cllr: float) -> str:
    """Format a Cllr, which is in bits and no percentage: 0.2 becomes "0.200"."""
    return f"{cllr:.3f}"


def points(difference: float) -> str:
    """Format a difference of fractions in signed percentage points: 0.021 becomes "+2.1"."""
    return f"{100 * difference:+z.1f}"


def points_with_interval(difference: "Estimate") -> str:
    """Format a difference and its interval in percentage points, as in "+2.1 (+0.4 to +3.8)"."""
    return f"{points(difference.mean)} ({points(difference.low)} to {points(difference.high)})"


def duration(seconds: float) -> str:
    """Format a time in hours, minutes or seconds, whichever is the largest unit that it fills."""
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds / size:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds:.2g} s"


def abridged(names: Sequence[str]) -> list[str]:
    """Return a few names whole, and of many the first three and the number of the others."""
    return [*names] if len(names) <= 4 else [*names[:3], f"{len(names) - 3:,} others"]


def listed(names: Sequence[str]) -> str:
    """Join names as in "a, b and c", or as in "a, b, c and 5 others"."""
    shown = abridged(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def one_line(text: str) -> str:
    """Replace the characters that would break a line of text or reverse what follows them."""
    return UNPRINTABLE.sub(
        lambda found: " " if found[0].isspace() else "\N{REPLACEMENT CHARACTER}", text
    )


def for_markdown(text: str) -> str:
    """Escape text so that Markdown shows it as it is, and makes no link or formula of it."""
    escaped = one_line(text).translate(MARKDOWN_ESCAPES)
    return BARE_URL.sub(lambda found: f"&#{ord(found[0])};", escaped)


def for_latex(text: str) -> str:
    r"""Escape text so that LaTeX prints it as it is.

    Scripts other than Latin become `\nonlatin{text}{code points}`, since pdfLaTeX stops at them.
    """

    def escaped(found: re.Match[str]) -> str:
        if not found[1]:
            return LATEX_ESCAPES.get(found[0], found[0])
        codes = " ".join(f"U+{ord(each):04X}" for each in found[1])
        return f"\\nonlatin{{{found[1]}}}{{{codes}}}"

    safe = LATEX_PIECE.sub(escaped, unicodedata.normalize("NFC", one_line(text)))
    return LONE_HYPHEN.sub("-", safe)
