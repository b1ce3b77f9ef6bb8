"""The examples in the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
OWN_METHODS = "docs/python.md#Adding a method"


def text_of(page):
    """Return a page, or for `PAGE#Heading` only its section under that second-level heading."""
    file, _, heading = page.partition("#")
    text = (ROOT / file).read_text()
    return text.split(f"\n## {heading}\n")[1].split("\n## ")[0] if heading else text


def blocks(language, *pages):
    """Return the code blocks in a language from the named pages or sections, or from all pages."""
    texts = [text_of(page) for page in pages] or [page.read_text() for page in PAGES]
    fence = re.compile(rf"(?ms)^```{language}\n(.*?)^```")
    return [block for text in texts for block in fence.findall(text)]


def commands(program):
    """Return a program's arguments wherever a page shows it, in a block or in running text."""
    found = []
    for page in PAGES:
        prose, code = (page.read_text().split("```")[start::2] for start in (0, 1))
        spans = [span.replace("\n", " ") for each in prose for span in each.split("`")[1::2]]
        code = [each.partition("\n")[2] for each in code]  # A block's first line is its language.
        # A synopsis may run on, indented, with more options.
        lines = [line for each in code for line in re.sub(r"\n +\[", " [", each).splitlines()]
        for text in spans + lines:
            found += re.findall(rf"(?:^|[ /]){program} ([^;#>&]+)", text)
    return sorted(set(map(str.strip, found)))
