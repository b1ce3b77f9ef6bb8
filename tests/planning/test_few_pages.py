"""Collections whose writers have one or two whole pages, from the plan to an exported model."""

import pytest

from tests.fitting import fill, plan_of
from tests.folders import word, write_image
from writerid_bench.errors import InputError
from writerid_bench.evaluation.result_rows import result_rows
from writerid_bench.evaluation.selection import find_entry
from writerid_bench.inference.export import train_model
from writerid_bench.progress import Progress
from writerid_bench.reports.figures.report import best_entry, reason_for_default


@pytest.fixture
def dataset(tmp_path):
    """Four writers with two images, and one with a single image."""
    for number in range(9):
        writer, page = divmod(number, 2)
        write_image(tmp_path / f"scans/{writer}/{page}.png", writer, page, 0)
    pattern = "(?P<writer>.)/(?P<page>.)"
    return {"format": "folder", "path": tmp_path / "scans", "pattern": pattern}


@pytest.mark.parametrize("method", ["texture", "style_svm"])
def test_they_are_scored_without_validation_and_exported(workspace, dataset, method):
    record = fill(workspace, dataset=dataset, methods=[{"method": method}])
    assert "enrolled as distractors and never tested: 1: 4" in record.description()
    assert (record.benchmark.writers, record.benchmark.chance) == (5, pytest.approx(1 / 5))
    assert [(row["n_test"], row["val_top1"]) for row in result_rows(workspace)] == [(4, None)] * 2

    model = train_model(find_entry(workspace, method), Progress())
    assert (len(model.writers), model.card.validation.samples) == (5, 4)
    assert model.identify(word(4, 0, 0))[0].nearest[0].writer == "4"


def test_the_default_report_claims_no_best_validation(workspace, dataset):
    fill(workspace, dataset=dataset)
    assert "has no validation part" in reason_for_default(best_entry(workspace))


@pytest.mark.parametrize(
    ("values", "search"),
    [({"grid": [1, 3]}, {}), ({"uniform": [1, 3]}, {"algorithm": "optuna", "samples": 2})],
)
def test_a_search_is_refused_for_want_of_validation(workspace, dataset, values, search):
    methods = [{"method": "style_svm", "C": values}]
    with pytest.raises(InputError, match=r"searches over C, but a fold has no validation"):
        plan_of(workspace, dataset=dataset, methods=methods, search=search)
