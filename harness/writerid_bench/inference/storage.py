"""A model as a folder of JSON and safetensors.

The files are bound together in both directions: the card holds the checksums of the other files,
and the arrays hold the checksum of the rest of the card.
"""

import hashlib
import json
import shutil
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from writerid_bench import __version__
from writerid_bench.arrays import Arrays, nested, prefixed
from writerid_bench.errors import InputError
from writerid_bench.files import checksum, expanded_path
from writerid_bench.inference.identify import Model
from writerid_bench.inference.model_card import CARD, ModelCard, own_code_of, stored_method
from writerid_bench.inference.scorer import DRIFT, ROUNDING, KnownSamples, Scorer
from writerid_bench.keys import key_of
from writerid_bench.methods.base import Method
from writerid_bench.workspace.workspace import ArrayCache

ARRAYS = "model.safetensors"
SAMPLES = "samples.json"
CARD_KEY = "card"
"""The name of the array that holds the card's checksum."""

MOST_VALUES = 50_000_000
"""Version 0.1.0 kept every sample's embedding, up to this many values in all."""
MOST_RELABELLED = 0.1
"""The share of samples that a manifest may credit to another writer than their folder's."""


def write_model(model: Model, folder: Path) -> None:
    (folder / SAMPLES).write_text(json.dumps(model.sample_names, indent=0))
    known = {"embeddings": model.known.embeddings, "writers": model.known.writers}
    arrays = prefixed(fitted=model.scorer.model, known=known, witness=model.witness)
    card_key = np.frombuffer(_card_key(json.loads(model.card.model_dump_json())), np.uint8)
    ArrayCache(folder).put(Path(ARRAYS).stem, {**arrays, CARD_KEY: card_key})
    for name, file in model.card.pretrained.items():
        shutil.copyfile(model.scorer.files[name], folder / file)
    checksums = _checksums(folder, model.card, model.sample_names, checksum(folder / ARRAYS))
    card = model.card.model_copy(update={"checksums": checksums})
    (folder / CARD).write_text(card.model_dump_json(indent=2), "utf-8")


def read_model(place: Path, own_method: str | None = None) -> Model:
    folder = expanded_path(place)
    if not (folder / CARD).is_file():
        raise InputError(f"{folder} is not a model: it has no {CARD}. `export` makes one.")
    try:
        card = ModelCard.parse(fields := json.loads((folder / CARD).read_bytes()), folder)
        method = stored_method(card.method, card.params, card.own_code, own_method)
        names = json.loads((folder / SAMPLES).read_bytes())
        arrays = load(content := (folder / ARRAYS).read_bytes())
        known, witness = KnownSamples(**nested(arrays, "known")), nested(arrays, "witness")
        files = {name: (folder / f).resolve(strict=True) for name, f in card.pretrained.items()}
        if card.checksums or CARD_KEY in arrays:
            found = _checksums(folder, card, names, hashlib.sha256(content).hexdigest())
            _verify(fields, found, arrays)
        elif cause := contradiction(card, names, known, witness):
            raise ValueError(f"its files are from different models: {cause}")
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{folder} is damaged ({cause}). Copy it again whole, or export to a new folder."
        ) from error

    scorer = Scorer(method, nested(arrays, "fitted"), files)
    drift, why = _allowance(card, method)
    changed = InputError(
        f"{folder} no longer gives the scores that it gave when it was exported. {why}. "
        "Export it again, or use the code that exported it."
    )
    try:
        if not card.checksums:
            scorer = scorer.in_precision_of(witness)
        faithful = scorer.reproduces(witness, drift)
    except Exception as error:
        raise changed from error
    if not faithful:
        raise changed
    return Model(card, scorer, known, names, witness)


def _allowance(card: ModelCard, method: Method) -> tuple[float, str]:
    """How far the model's scores may have moved, and the cause to name if they moved further."""
    if card.checksums and own_code_of(method) != card.own_code:
        return ROUNDING, f"The code of the method '{card.method}' is not the same"
    return DRIFT, (
        f"Either a file is damaged, or the method '{card.method}' has changed (from "
        f"writerid-bench {card.version} to {__version__})"
    )


def _checksums(folder: Path, card: ModelCard, names: list[str], of_arrays: str) -> dict[str, str]:
    """The names' checksum is of their values, since git may change a text file's line ends."""
    pretrained = {file: checksum(folder / file) for file in card.pretrained.values()}
    return {ARRAYS: of_arrays, SAMPLES: key_of(names), **pretrained}


def _card_key(fields: dict[str, Any]) -> bytes:
    return key_of({name: value for name, value in fields.items() if name != "checksums"}).encode()


def _verify(fields: dict[str, Any], found: dict[str, str], arrays: Arrays) -> None:
    recorded = fields.get("checksums", {})
    if wrong := [file for file in found if found[file] != recorded.get(file)]:
        raise ValueError(f"{CARD} was not exported together with this {' and '.join(wrong)}")
    if arrays[CARD_KEY].tobytes() != _card_key(fields):
        raise ValueError(f"{CARD} has been edited since it was exported")


def contradiction(
    card: ModelCard, names: list[str], known: KnownSamples, witness: Arrays
) -> str | None:
    """Says in what the card, the sample names and the arrays disagree, if they do."""
    samples, dimensions = known.embeddings.shape
    trained = card.training.samples
    if known.writers[-1] + 1 != len(card.writers):
        return "they hold different numbers of writers"
    thinned = samples < trained and trained * dimensions > MOST_VALUES
    if len(names) != samples or not (samples == trained or thinned):
        return "they hold different numbers of samples"
    if card.binarise != (len(np.unique(witness["images"])) <= 2):
        return "only one of them binarises its images"
    if _misplaced(card.writers, names, known) > MOST_RELABELLED:
        return "they give the samples to different writers"
    return None


def _misplaced(writers: list[str], names: list[str], known: KnownSamples) -> float:
    """The share of samples whose writer is not their folder's, if the folders are the writers."""
    numbers = {writer: number for number, writer in enumerate(writers)}
    folders = [numbers.get(str(name).partition("/")[0], -1) for name in names]
    if set(folders) != set(numbers.values()) or any(a > b for a, b in pairwise(folders)):
        return 0
    return float(np.mean(folders != known.writers))
