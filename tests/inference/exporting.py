"""Exporting without Ray or MLflow, and handwriting that a model has not seen."""

from pathlib import Path

from tests.fitting import fill
from writerid_bench.data.synthetic import VOCABULARY, write_word
from writerid_bench.evaluation.selection import find_entry
from writerid_bench.inference.export import train_model
from writerid_bench.inference.storage import write_model
from writerid_bench.progress import Progress

FORMAT_1 = Path(__file__).parents[1] / "formats/1/model"
"""A model of three synthetic writers, as the first release exported it."""
NEW_PAGE = 50
TINY = {"format": "synthetic", "writers": 4, "pages": 2, "words": 2}
"""A dataset for tests that ask nothing of a model's accuracy."""


def export(workspace, folder, own_method=None, **sweep):
    """Run a sweep's first fold, export its first entry, and return the model's folder."""
    record = fill(workspace, {0}, **sweep)
    found = find_entry(workspace, f"{record.name}/{record.entries[0].name}")
    folder.mkdir()
    write_model(train_model(found, Progress(), own_method), folder)
    return folder


def new_page(writers=6, words=8, page=NEW_PAGE):
    """Return the images of an unseen synthetic page by each writer, and their writers' ids."""
    pairs = [(writer, word) for writer in range(writers) for word in range(words)]
    images = [write_word(VOCABULARY[n], seed=0, writer=w, page=page, sample=n) for w, n in pairs]
    return images, [f"synthetic-0-{writer:04}" for writer, _ in pairs]
