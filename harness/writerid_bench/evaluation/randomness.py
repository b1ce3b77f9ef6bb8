"""Which results another seed could change."""

from writerid_bench.workspace.results import ResultInfo

DETERMINISTIC_METHODS = ("texture", "probe", "fusion", "pen_and_paper")
DETERMINISTIC_STYLES = ("none", "hierarchical")


def depends_on_seed(info: ResultInfo) -> bool:
    """Return whether a result's fit may have drawn random numbers, as any user's method may."""
    if info.code.own:
        return True
    if info.method == "style_svm":
        return info.params.get("styles") not in DETERMINISTIC_STYLES
    return info.method not in DETERMINISTIC_METHODS
