"""Writing an exported model to a folder of JSON and safetensors, and reading it back.

The files are bound together in both directions: the card holds the checksums of the other files,
and the arrays hold the checksum of the rest of the card. Reading also scores a few stored images
again, to find out whether the method's code still computes what it did.
"""

import hashlib
import json
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from writerid_bench import __version__
from writerid_bench.arrays import Arrays, Matrix, nested, prefixed
from writerid_bench.data.formats.resolution import Scan
from writerid_bench.errors import InputError
from writerid_bench.files import checksum, expanded_path
from writerid_bench.inference.identify import Model
from writerid_bench.inference.known_samples import KnownSamples
from writerid_bench.inference.model_card import CARD, ModelCard, own_code_of, stored_method
from writerid_bench.inference.verification import Pairs
from writerid_bench.keys import key_of
from writerid_bench.methods.probe.method import is_probe_stage
from writerid_bench.workspace.workspace import ArrayCache

ARRAYS = "model.safetensors"
SAMPLES = "samples.json"
CARD_KEY = "card"
"""The name of the array that holds the card's checksum."""
REFERENCE_GROUP = "witness"
"""The prefix under which the format stores the arrays of `Model.reference_outputs`."""

TOLERANCE = 0.15
"""The relative change allowed in the reference outputs. Another device makes a few hundredths."""
EDITED_CODE_TOLERANCE = 1e-4
"""The relative change allowed if a user's method has been edited since the export."""

MAX_VALUES_IN_0_1_0 = 50_000_000
"""Version 0.1.0 kept every sample's embedding, up to this many values in all."""
MAX_RELABELLED = 0.1
"""The fraction of samples that a manifest may credit to another writer than their folder's."""


def write_model(model: Model, folder: Path) -> None:
    """Write a model's card, arrays, sample names and pretrained files into an existing folder."""
    (folder / SAMPLES).write_text(json.dumps(model.sample_names, indent=0))
    known = {"embeddings": model.known.embeddings, "writers": model.known.writers}
    pairs = vars(model.pairs) if model.pairs else {}
    arrays = prefixed(
        fitted=model.fitted, known=known, pairs=pairs, **{REFERENCE_GROUP: model.reference_outputs}
    )
    card_key = np.frombuffer(_card_key(json.loads(model.card.model_dump_json())), np.uint8)
    ArrayCache(folder).put(Path(ARRAYS).stem, {**arrays, CARD_KEY: card_key})
    for name, file in model.card.pretrained.items():
        shutil.copyfile(model.files[name], folder / file)
    checksums = _checksums(folder, model.card, model.sample_names, checksum(folder / ARRAYS))
    card = model.card.model_copy(update={"checksums": checksums})
    (folder / CARD).write_text(card.model_dump_json(indent=2), "utf-8")


def read_model(path: Path, own_method: str | None = None) -> Model:
    """Load the model in a folder. `own_method` is `FILE.py:Class`, for a method in a user's file.

    Raise `InputError` if the folder is damaged, or the model's scores have changed since export.
    """
    folder = expanded_path(path)
    if not (folder / CARD).is_file():
        raise InputError(f"{folder} is not a model: it has no {CARD}. `export` makes one.")
    try:
        card = ModelCard.parse(fields := json.loads((folder / CARD).read_bytes()), folder)
        method = stored_method(card.method, card.params, card.own_code, own_method)
        names = json.loads((folder / SAMPLES).read_bytes())
        arrays = load(content := (folder / ARRAYS).read_bytes())
        known = KnownSamples(**nested(arrays, "known"))
        files = {name: (folder / f).resolve(strict=True) for name, f in card.pretrained.items()}
        fitted, reference = nested(arrays, "fitted"), nested(arrays, REFERENCE_GROUP)
        pairs = Pairs(**stored) if (stored := nested(arrays, "pairs")) else None
        model = Model(card, method, fitted, files, known, names, pairs, reference)
        if card.checksums or CARD_KEY in arrays:
            found = _checksums(folder, card, names, hashlib.sha256(content).hexdigest())
            _verify_checksums(fields, found, arrays)
        elif cause := _inconsistency(model):
            raise ValueError(f"its files are from different models: {cause}")
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{folder} is damaged ({cause}). Copy it again whole, or export to a new folder."
        ) from error
    return _require_same_outputs(model, folder)


def _require_same_outputs(model: Model, folder: Path) -> Model:
    """Return the model, ready to use, if it still gives its reference outputs."""
    card, reference = model.card, model.reference_outputs
    if card.checksums and own_code_of(model.method) != card.own_code:
        tolerance = EDITED_CODE_TOLERANCE
        cause = f"The code of the method '{card.method}' is not the same"
    else:
        tolerance = TOLERANCE
        cause = (
            f"Either a file is damaged, or the method '{card.method}' has changed (from "
            f"writerid-bench {card.version} to {__version__})"
        )
    changed = InputError(
        f"{folder} no longer gives the scores that it gave when it was exported. {cause}. "
        "Export it again, or use the code that exported it."
    )
    try:
        if not card.checksums and any(map(is_probe_stage, model.method.image_stages())):
            # Version 0.1.0 did not record the precision, and a user's method may hold its probes
            # where no parameter reaches them. Take the precision that comes nearest.
            model = min((replace(model, bfloat16=each) for each in (False, True)), key=_drift)
        outputs = model.score_and_embed(list(map(Scan, reference["images"])))
        stored = reference["scores"], reference["embeddings"]
    except Exception as error:
        raise changed from error
    if not all(_is_close(now, then, tolerance) for now, then in zip(outputs, stored, strict=True)):
        raise changed
    return model


def _drift(model: Model) -> float:
    """Return how far the reference images' embeddings have moved since the export."""
    _, embeddings = model.score_and_embed(list(map(Scan, model.reference_outputs["images"])))
    return float(np.linalg.norm(embeddings - model.reference_outputs["embeddings"]))


def _is_close(now: Matrix, then: Matrix, tolerance: float) -> bool:
    allowed = tolerance * np.linalg.norm(then - then.mean()) + 1e-6
    return now.shape == then.shape and bool(np.linalg.norm(now - then) <= allowed)


def _checksums(folder: Path, card: ModelCard, names: list[str], of_arrays: str) -> dict[str, str]:
    """Return the checksum of each file but the card, given that of the arrays' file.

    The sample names are hashed as values, since git may change a text file's line ends.
    """
    pretrained = {file: checksum(folder / file) for file in card.pretrained.values()}
    return {ARRAYS: of_arrays, SAMPLES: key_of(names), **pretrained}


def _card_key(fields: dict[str, Any]) -> bytes:
    return key_of({name: value for name, value in fields.items() if name != "checksums"}).encode()


def _verify_checksums(fields: dict[str, Any], found: dict[str, str], arrays: Arrays) -> None:
    recorded = fields.get("checksums", {})
    if wrong := [file for file in found if found[file] != recorded.get(file)]:
        raise ValueError(f"{CARD} was not exported together with this {' and '.join(wrong)}")
    if arrays[CARD_KEY].tobytes() != _card_key(fields):
        raise ValueError(f"{CARD} has been edited since it was exported")


def _inconsistency(model: Model) -> str | None:
    """Say how the files of a model without checksums disagree, or return None if they agree."""
    card, names, known = model.card, model.sample_names, model.known
    samples, dimensions = known.embeddings.shape
    trained = card.training.samples
    if known.writers[-1] + 1 != len(card.writers):
        return "they hold different numbers of writers"
    subsampled = samples < trained and trained * dimensions > MAX_VALUES_IN_0_1_0
    if len(names) != samples or not (samples == trained or subsampled):
        return "they hold different numbers of samples"
    if card.binarise != (len(np.unique(model.reference_outputs["images"])) <= 2):
        return "only one of them binarises its images"
    if _relabelled_fraction(card.writers, names, known) > MAX_RELABELLED:
        return "they give the samples to different writers"
    return None


def _relabelled_fraction(writers: list[str], names: list[str], known: KnownSamples) -> float:
    """Return the fraction of samples in another writer's folder, if the folders are writers."""
    numbers = {writer: number for number, writer in enumerate(writers)}
    folders = [numbers.get(str(name).partition("/")[0], -1) for name in names]
    if set(folders) != set(numbers.values()) or any(a > b for a, b in pairwise(folders)):
        return 0
    return float(np.mean(folders != known.writers))
