"""Numbers as the reports print them."""

import html
import re
import unicodedata
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from writerid_bench.evaluation.statistics import Estimate


# Control characters, and the marks that would reverse the text after them.
UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

MARKDOWN = str.maketrans(
    {mark: f"\\{mark}" for mark in "\\`*_[]|#"}
    | {mark: f"&#{ord(mark)};" for mark in "~$@"}
    | {mark: html.escape(mark) for mark in "<>&"}
)
BARE_ADDRESS = re.compile(r":(?=//)|(?<=www)\.", re.IGNORECASE)

LATEX = {mark: f"\\{mark}" for mark in "#$%&_{}"} | {
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"},
    **{'"': r"\texttt{\char34}", "[": "{[}", "]": "{]}", "*": "{*}", "-": "{-}"},
    **{"\N{EN DASH}": "--", "\N{EM DASH}": "---", "\N{DAGGER}": r"\dag{}"},
    **{"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "æ": r"\ae{}", "ł": r"\l{}", "Ł": r"\L{}"},
}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
LATEX |= {
    composed: f"\\{command}{{{letter}}}"
    for accent, command in ACCENTS.items()
    for letter in "acdeinorstuyzACDEINORSTUYZ"
    if len(composed := unicodedata.normalize("NFC", letter + accent)) == 1
}
_OTHER = f"[^ -~{re.escape(''.join(LATEX))}]+"
LATEX_PIECE = re.compile(f"({_OTHER}(?: {_OTHER})*)|.")


def percent(share: float, decimals: int = 1) -> str:
    return f"{100 * share:.{decimals}f}"


fine_percent = partial(percent, decimals=2)
"""For the terminal, where no interval stands beside a score."""


def points(difference: float) -> str:
    return f"{100 * difference:+z.1f}"


def points_with_interval(difference: "Estimate") -> str:
    return f"{points(difference.mean)} ({points(difference.low)} to {points(difference.high)})"


def duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds / size:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds:.2g} s"


def one_line(text: str) -> str:
    return UNSHOWABLE.sub(
        lambda found: " " if found[0].isspace() else "\N{REPLACEMENT CHARACTER}", text
    )


def for_markdown(text: str) -> str:
    escaped = one_line(text).translate(MARKDOWN)
    return BARE_ADDRESS.sub(lambda found: f"&#{ord(found[0])};", escaped)


def for_latex(text: str) -> str:
    r"""Other scripts become `\nonlatin{text}{code points}`, since pdfLaTeX stops at them."""

    def escaped(found: re.Match[str]) -> str:
        if not found[1]:
            return LATEX.get(found[0], found[0])
        codes = " ".join(f"U+{ord(each):04X}" for each in found[1])
        return f"\\nonlatin{{{found[1]}}}{{{codes}}}"

    return LATEX_PIECE.sub(escaped, unicodedata.normalize("NFC", one_line(text)))
