"""Web pages that are one file each, open from disk, and can ask the network for nothing."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from writerid_bench.reports.formatting import one_line


def render(template: str, **values: object) -> str:
    """`template` is a path within `reports/`, and extends `templates/base.html`.

    Every value is escaped. Put users' text in `<bdi>`, so that Arabic moves nothing around it.
    """
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: one_line(value) if type(value) is str else value,
    )
