"""A dataset's default split, and what guessing would score on it."""

import numpy as np
import pytest

from tests.folders import CVL, write_iam, write_layout
from writerid_bench.data.readers.cvl import Cvl
from writerid_bench.data.readers.iam import Iam
from writerid_bench.data.readers.own import Manifest
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.errors import InputError
from writerid_bench.protocols.benchmark import load_benchmark
from writerid_bench.protocols.protocol import Protocol
from writerid_bench.trials.ranking import rank_by_nearest
from writerid_bench.trials.trial_data import Corpus


@pytest.mark.parametrize(("pages", "words", "chance"), [(2, 1, 1 / 7), (3, 2, 4 / 22)])
def test_chance_in_retrieval_is_what_random_embeddings_score(tmp_path, pages, words, chance):
    reader = Synthetic(writers=8, pages=pages, words=words)
    benchmark = load_benchmark(reader, Protocol(split="writer", folds=2), tmp_path)
    assert benchmark.chance == pytest.approx(chance)

    corpus = Corpus.of(benchmark.dataset.images, benchmark.dataset.samples)
    rows = benchmark.split.folds[0].test
    guesses = np.random.default_rng(0).normal(size=(1000, len(rows), 8))
    ranks = [rank_by_nearest(g, corpus.writers[rows], corpus.pages[rows]).ranks for g in guesses]
    assert np.mean(np.equal(ranks, 1)) == pytest.approx(chance, abs=0.015)


def test_the_rows_that_a_user_marks_for_testing_are_not_trained_on(tmp_path):
    root = write_layout(tmp_path / "scans", "{w}/{part}/{n}.png")
    names = [file.relative_to(root) for file in sorted(root.rglob("*.png"))]
    rows = [f"{name},{name.parts[0]},{name.parts[1]},{name.parts[1]}" for name in names]
    (root / "labels.csv").write_text("\n".join(["path,writer,page_id,set", *rows]))
    reader = Manifest(path=root / "labels.csv")

    benchmark = load_benchmark(reader, Protocol(), tmp_path / "cache")
    (fold,) = benchmark.split.folds
    assert {benchmark.dataset.samples[row].page for row in fold.fitted} == {"train"}
    for asked in (Protocol(folds=2), Protocol(split="page")):
        assert load_benchmark(reader, asked, tmp_path / "cache").split.name == "page"


def test_a_copy_without_its_word_lists_is_told_where_to_get_them(tmp_path):
    iam = Iam(path=write_iam(tmp_path / "iam"))
    cvl = Cvl(path=write_layout(tmp_path / "cvl", CVL.replace("testset/", "")))
    for name, reader in (("IAM", iam), ("CVL", cvl)):
        with pytest.raises(
            InputError, match=f"{name}-train-list.txt and {name}-test-list.txt from"
        ):
            load_benchmark(reader, Protocol(split="given"), tmp_path / "cache")
