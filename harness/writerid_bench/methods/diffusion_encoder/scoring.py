"""Applying an encoder to whole samples."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from writerid_bench.arrays import Arrays, Image, Indices, Matrix, nested, prefixed
from writerid_bench.classifiers.templates import word_ids
from writerid_bench.features.histograms import root_frequencies
from writerid_bench.imaging.normalisation import training_copies
from writerid_bench.methods.base import Batch, Labelled
from writerid_bench.methods.diffusion_encoder.crops import canvas_of
from writerid_bench.methods.diffusion_encoder.encoder import Encoder, Histograms
from writerid_bench.methods.diffusion_encoder.gallery import blend, fit_gallery
from writerid_bench.methods.diffusion_encoder.method import EncoderParameters
from writerid_bench.methods.handcrafted import NORMALISED
from writerid_bench.nn.checkpoints import to_arrays, to_tensors
from writerid_bench.nn.device import to_device

TILES_AT_ONCE = {"cpu": 32, "cuda": 512}


@dataclass(frozen=True)
class Inputs:
    """A batch as the encoder takes it. Iterating gives each image, and then any copies of it."""

    batch: Batch
    params: EncoderParameters
    copies: int = 0

    def __iter__(self) -> Iterator[Image]:
        for image in replace(self.batch, normalised=self.params.normalise):
            yield image
            yield from training_copies(image, self.copies) if self.copies else ()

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
def describe(encoder: Encoder, inputs: Inputs) -> tuple[Tensor, Tensor]:
    """Return each sample's logits and features, from its tiles' mean weighted by their ink."""
    encoder.eval()
    device = encoder.classify.weight.device
    pooled = torch.zeros(len(inputs.samples), encoder.pooled_size)
    tiles = _tiles(inputs, inputs.params)
    while chunk := list(islice(tiles, TILES_AT_ONCE[device.type])):
        samples, ink, weights = zip(*chunk, strict=True)
        statistics = encoder.pool(torch.from_numpy(np.stack(ink)).to(device)[:, None] / 255).cpu()
        pooled.index_add_(0, torch.tensor(samples), statistics * torch.tensor(weights)[:, None])
    histograms = inputs.histograms()
    logits = encoder.classify(encoder.embed(pooled.to(device), histograms.to(device)))
    return logits.cpu(), torch.cat([pooled, histograms], dim=1)


def _tiles(
    images: Iterable[Image], params: EncoderParameters
) -> Iterator[tuple[int, Image, float]]:
    for sample, image in enumerate(images):
        tiles = canvas_of(image, params).tiles(params.size)
        total = sum(amount for _, amount in tiles)
        yield from ((sample, tile, amount / total) for tile, amount in tiles)


def model_of(encoder: Encoder, train: Labelled, params: EncoderParameters) -> Arrays:
    """Return the model to store: the trained encoder's weights and its gallery."""
    gallery = {}
    # Two scores standardise to the same pair whatever their gap, so a blend of them could tie.
    if params.gallery and encoder.classify.out_features > 2:
        _, features = describe(encoder, inputs := training_inputs(train, params))
        scale = torch.ones(features.shape[1])
        scale[encoder.pooled_size :] = Histograms.WEIGHT
        words = word_ids(train.texts if params.discount_text else [""] * len(train.texts))
        labels = (torch.from_numpy(each[inputs.samples]) for each in (train.writers, words))
        gallery = fit_gallery(features, scale, *labels)
    return prefixed(encoder=to_arrays(encoder.state_dict()), gallery=to_arrays(gallery))


def score_with(model: Arrays, batch: Batch, params: EncoderParameters) -> Matrix:
    """Return a stored model's (samples, writers) scores."""
    scores, features = describe(_restored(model, batch, params), Inputs(batch, params))
    if gallery := nested(model, "gallery"):
        scores = blend(scores, features, to_tensors(gallery))
    return np.asarray(scores)


@torch.no_grad()
def embed_with(model: Arrays, batch: Batch, params: EncoderParameters) -> Matrix:
    """Return the style embedding, joined to the whitened features' products with writers' centres.

    Either alone matches new writers' samples less well.
    """
    encoder = _restored(model, batch, params)
    _, features = describe(encoder, Inputs(batch, params))
    inputs = features.to(encoder.classify.weight.device).tensor_split([encoder.pooled_size], dim=1)
    halves = [encoder.embed(*inputs).cpu()]
    if gallery := to_tensors(nested(model, "gallery")):
        halves.append((features - gallery["mean"]) * gallery["scale"] @ gallery["centres"].T)
    return np.hstack([normalize(half).numpy() for half in halves])


def _restored(model: Arrays, batch: Batch, params: EncoderParameters) -> Encoder:
    state = to_tensors(nested(model, "encoder"))
    bins = Inputs(batch, params).histograms().shape[1]
    encoder = Encoder(params, bins, writers=len(state["classify.weight"]))
    encoder.load_state_dict(state)
    return to_device(encoder)
