from html import escape, unescape
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tests.reports.made_up import HOSTILE
from tests.reports.sites import hostile_site
from writerid_bench.reports.formatting import for_latex, for_markdown, one_line
from writerid_bench.workspace.workspace import Workspace

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return hostile_site(Workspace(tmp_path_factory.mktemp("hostile") / "workspace"))


def test_names_stay_text_in_the_page_and_its_plots(site):
    page, tags, texts = HTMLParser(), [], []
    page.handle_starttag = lambda tag, _: tags.append(tag)
    page.handle_data = lambda text: texts.append((tags[-1:], text))
    page.feed(site.text("index.html"))
    assert tags.count("script") == 1
    assert all((["bdi"], name) in texts and (["text"], name) in texts for name in HOSTILE)


def test_names_stay_text_in_markdown(site):
    page = MARKDOWN.render(site.text("leaderboard.md"))
    assert "<script" not in page
    assert all(f"<td>{escape(name)}</td>" in page for name in HOSTILE)


@pytest.mark.parametrize("name", ["*a* _b_ `c` ~~d~~", "![a](b) <http://c>", r"a\|b &amp; # c"])
def test_markdown_gives_back_what_it_was_given(name):
    assert MARKDOWN.renderInline(for_markdown(name)) == escape(name)
    assert unescape(MARKDOWN.renderInline(for_markdown(name))) == name


def test_no_cell_is_a_formula_and_arabic_is_marked_as_utf8(site):
    assert {row["entry"] for row in site.csv} >= {"'=1+1", *HOSTILE} - {"=1+1"}
    assert not any(cell.startswith("=") for row in site.csv for cell in row.values())
    assert site.files()["leaderboard.csv"].startswith(b"\xef\xbb\xbf")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("50%_&", r"50\%\_\&"),
        ("a-b --c \N{EN DASH}-", "a-b {-}-c --{-}"),
        ("<a|b>", r"\textless{}a\textbar{}b\textgreater{}"),
        (r"\input{x}^^5c", r"\textbackslash{}input\{x\}\textasciicircum{}\textasciicircum{}5c"),
        ("Jose\N{COMBINING ACUTE ACCENT}", r"Jos\'{e}"),
        ("a خط b", r"a \nonlatin{خط}{U+062E U+0637} b"),
    ],
)
def test_latex_is_given_no_command(name, expected):
    assert for_latex(name) == expected


def test_a_name_cannot_break_a_line_or_reverse_what_follows():
    assert one_line("a\nb\N{RIGHT-TO-LEFT OVERRIDE}c") == "a b\N{REPLACEMENT CHARACTER}c"
