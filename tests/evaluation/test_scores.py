"""The scores that stand beside top-1, and the control."""

from collections import defaultdict
from statistics import fmean

import numpy as np
import pytest

from tests.fitting import SMALL, fill
from writerid_bench.evaluation.metrics import further_scores
from writerid_bench.evaluation.result_rows import result_rows, sample_rows
from writerid_bench.methods.pen_and_paper import grey_levels

PLAIN = [{"method": "style_svm", "styles": "none"}]


@pytest.mark.parametrize("split", ["open_vocabulary", "writer"])
def test_further_scores_equal_those_from_the_samples(workspace, split):
    protocol = {"split": split, "folds": 3}
    fill(workspace, dataset=SMALL | {"writers": 9}, protocol=protocol, methods=PLAIN)
    rows = result_rows(workspace)
    samples, hits = list(sample_rows(workspace, rows)), defaultdict(list)
    for sample in samples:
        hits[sample["writer"]].append(sample["rank"] == 1)
    pages = {(s["id"], s["page"]): s["page_rank"] == 1 for s in samples}
    expected = {
        "balanced_top1": fmean(map(fmean, hits.values())),
        "page_top1": fmean(pages.values()),
    }
    if split == "writer":
        expected["map"] = fmean(sample["average_precision"] for sample in samples)
        expected |= {name: fmean(row[name] for row in rows) for name in ("eer", "auc", "cllr")}
    results = list(workspace.results(row["id"] for row in rows).values())
    assert further_scores(results) == pytest.approx(expected)
    assert expected["page_top1"] > expected["balanced_top1"]


def test_the_control_is_listed_only_on_request(workspace):
    fill(workspace, methods=PLAIN, seeds=[1, 2], test_warp=[{"alpha": 30, "sigma": 5}])
    assert {row["method"] for row in result_rows(workspace, everything=True)} == {"style_svm"}
    controls = result_rows(workspace, controls=True)[6:]
    assert [(r["method"], r["fold"], r["test_warp"]["alpha"]) for r in controls] == [
        ("pen_and_paper", fold, 0) for fold in range(3)
    ]


def test_the_control_sees_no_shape(dataset):
    image = next(iter(dataset.images))
    scrambled = np.random.default_rng(0).permutation(image.ravel()).reshape(image.T.shape)
    first, second, darker = grey_levels([image, scrambled, image // 2])["grey"]
    assert np.array_equal(first, second)
    assert not np.array_equal(first, darker)
