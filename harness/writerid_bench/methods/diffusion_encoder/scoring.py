"""Applying an encoder to whole samples."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import batched, compress

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from writerid_bench.arrays import Arrays, Image, Indices, Mask, Matrix, nested, prefixed
from writerid_bench.classifiers.templates import (
    fit_with_copies,
    template_similarity,
    wanted_copies,
    whitened_embedding,
)
from writerid_bench.features.histograms import root_frequencies
from writerid_bench.imaging.ink import binarised
from writerid_bench.imaging.normalisation import training_copies
from writerid_bench.imaging.tiling import some_pieces, tiles_of
from writerid_bench.methods.base import Batch, Labelled
from writerid_bench.methods.diffusion_encoder.crops import canvas_of
from writerid_bench.methods.diffusion_encoder.encoder import Encoder
from writerid_bench.methods.diffusion_encoder.method import EncoderParameters
from writerid_bench.methods.diffusion_encoder.released_gallery import blend, centre_products
from writerid_bench.methods.handcrafted import NORMALISED
from writerid_bench.nn.backbone import fixed_size
from writerid_bench.nn.checkpoints import to_arrays, to_tensors
from writerid_bench.nn.description import pooled_activations
from writerid_bench.nn.device import to_device

TILES_AT_ONCE = {"cpu": 32, "cuda": 512}
CHANNELS = 48
"""A wider stage's channels are summed into this many, as by the default probe."""
SHRINKAGE = 0.5


@dataclass(frozen=True)
class Inputs:
    """A batch as the encoder takes it. Iterating gives each image, and then any copies of it."""

    batch: Batch
    params: EncoderParameters
    copies: int = 0

    def __iter__(self) -> Iterator[Image]:
        by_writing = self.params.normalise == "by_writing"
        for image in replace(self.batch, normalised=self.params.normalise):
            yield image
            if self.copies:
                yield from training_copies(image, self.copies, by_writing=by_writing)

    @property
    def samples(self) -> Indices:
        """The row of the batch that each image comes from."""
        return np.arange(len(self.batch)).repeat(1 + self.copies)

    def histograms(self) -> Tensor:
        """Return the images' handcrafted features, a row per image."""
        described, names = self.batch.described, self.params.handcrafted
        if not names:
            return torch.zeros(len(self.samples), 0)
        if self.params.normalise:
            described = nested(described, NORMALISED)
        if self.copies:
            both = ((n, [described[n][:, None], described[f"{n} copies"]]) for n in names)
            described = {name: np.concatenate(np.hstack(counts)) for name, counts in both}
        return torch.from_numpy(root_frequencies(described, names))


def training_inputs(train: Labelled, params: EncoderParameters) -> Inputs:
    """Return the training samples with their re-captured copies."""
    return Inputs(train.batch, params, params.copies_per_sample)


@torch.no_grad()
def head_inputs(encoder: Encoder, inputs: Inputs) -> tuple[Tensor, Tensor]:
    """Return the samples' pooled statistics and their histograms, on the encoder's device.

    The statistics are the mean of a sample's tiles, weighted by their ink.
    """
    device = encoder.eval().classify.weight.device
    pooled = torch.zeros(len(inputs.samples), encoder.pooled_size)
    for chunk in batched(_weighted_tiles(inputs), TILES_AT_ONCE[device.type]):
        samples, ink, weights = zip(*chunk, strict=True)
        maps = encoder.maps(torch.from_numpy(np.stack(ink)).to(device)[:, None] / 255)
        weighted = encoder.pool(maps).cpu() * torch.tensor(weights)[:, None]
        pooled.index_add_(0, torch.tensor(samples), weighted)
    return pooled.to(device), inputs.histograms().to(device)


@torch.no_grad()
def logits_of(encoder: Encoder, given: tuple[Tensor, Tensor]) -> Tensor:
    """Return the classifier's logits of what `head_inputs` has returned, on the CPU."""
    logits: Tensor = encoder.classify(encoder.embed(*given))
    return logits.cpu()


def _weighted_tiles(inputs: Inputs) -> Iterator[tuple[int, Image, float]]:
    for sample, image in enumerate(inputs):
        tiles = canvas_of(image, inputs.params).tiles(inputs.params.size)
        total = sum(amount for _, amount in tiles)
        yield from ((sample, tile, amount / total) for tile, amount in tiles)


def tuned_features(encoder: Encoder, inputs: Inputs, wanted: Mask | None = None) -> Matrix:
    """Describe the images, or the wanted ones, as a probe of the tuned backbone would.

    Each row ends with the image's histograms.
    """
    params = inputs.params
    wanted = np.ones(len(inputs.samples), bool) if wanted is None else wanted
    size = params.size if fixed_size(params.backbone) else None

    def tiles(image: Image) -> list[Image]:
        if params.framing == "box":
            canvas = canvas_of(image, params)
            return [np.stack([canvas.ink, canvas.inked])]
        pieces = some_pieces(image) if params.normalise else [image]
        shown = map(binarised, pieces) if params.ink == "binary" else pieces
        return [tile for each in shown for tile in tiles_of(each, params.scale, None, size)]

    samples, bfloat16 = map(tiles, compress(inputs, wanted)), encoder.precision.use_bf16
    pooled = pooled_activations(deepcopy(encoder.backbone), samples, CHANNELS, bfloat16=bfloat16)
    return np.hstack([pooled, inputs.histograms().numpy()[wanted]])


def model_of(encoder: Encoder, train: Labelled, params: EncoderParameters) -> Arrays:
    """Return the model to store: the trained encoder's weights, and templates of its features."""
    templates = _templates(encoder, train, params) if params.gallery else {}
    return prefixed(encoder=to_arrays(encoder.state_dict()), templates=templates)


def _templates(encoder: Encoder, train: Labelled, params: EncoderParameters) -> Arrays:
    copies = params.copies_per_sample
    wanted = np.zeros((len(train.batch), 1 + copies), bool)
    wanted[:, 0] = True
    wanted[:, 1:].flat[wanted_copies(train.writers, copies)] = True
    found = tuned_features(encoder, training_inputs(train, params), wanted.ravel())
    features = np.zeros((*wanted.shape, found.shape[1]), np.float16)
    features[wanted] = found
    described = {"tuned": features[:, 0]} | ({"tuned copies": features[:, 1:]} if copies else {})
    texts = train.texts if params.discount_text else [""] * len(train.texts)
    return fit_with_copies(described, "tuned", train.writers, texts, SHRINKAGE, standardise=True)


def score_with(model: Arrays, inputs: Inputs) -> Matrix:
    """Return the (samples, writers) scores of a stored model's tuned network."""
    encoder = _restored(model, inputs)
    if templates := nested(model, "templates"):
        return template_similarity(templates, tuned_features(encoder, inputs))
    scores = logits_of(encoder, given := head_inputs(encoder, inputs))
    if gallery := to_tensors(nested(model, "gallery")):
        scores = blend(scores, torch.cat(given, dim=1).cpu(), gallery)
    return np.asarray(scores)


@torch.no_grad()
def embed_with(model: Arrays, inputs: Inputs) -> Matrix:
    """Return the tuned network's whitened features or, without templates, its style embedding."""
    encoder = _restored(model, inputs)
    if templates := nested(model, "templates"):
        return whitened_embedding(templates, tuned_features(encoder, inputs))
    halves = [encoder.embed(*(given := head_inputs(encoder, inputs))).cpu()]
    if gallery := to_tensors(nested(model, "gallery")):
        halves.append(centre_products(torch.cat(given, dim=1).cpu(), gallery))
    return np.hstack([normalize(half).numpy() for half in halves])


def _restored(model: Arrays, inputs: Inputs) -> Encoder:
    state, bins = to_tensors(nested(model, "encoder")), inputs.histograms().shape[1]
    encoder = Encoder(inputs.params, bins, writers=len(state["classify.weight"]))
    encoder.load_state_dict(state)
    return to_device(encoder)
