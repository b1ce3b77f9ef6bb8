"""Rendering web pages that are one file each, open from disk, and make no network request."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from writerid_bench.reports.formatting import one_line

_JINJA = Environment(
    loader=PackageLoader(__package__, "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    finalize=lambda value: one_line(value) if type(value) is str else value,
)


def render(template: str, **values: object) -> str:
    """Fill in a Jinja template, given by its path within `reports/`, and return the HTML.

    Every value is escaped. Templates extend `templates/base.html`, and put users' text in `<bdi>`
    so that right-to-left names do not reorder the text around them.
    """
    return _JINJA.get_template(template).render(values)
