"""Applying an encoder to whole samples."""

from collections.abc import Iterable, Iterator, Sequence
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
from writerid_bench.imaging.normalisation import training_copies
from writerid_bench.imaging.tiling import some_pieces
from writerid_bench.methods.base import Batch, Labelled
from writerid_bench.methods.diffusion_encoder.crops import canvas_of
from writerid_bench.methods.diffusion_encoder.encoder import Encoder
from writerid_bench.methods.diffusion_encoder.method import EncoderParameters
from writerid_bench.methods.diffusion_encoder.released_gallery import blend, centre_products
from writerid_bench.methods.handcrafted import NORMALISED
from writerid_bench.nn.checkpoints import to_arrays, to_tensors
from writerid_bench.nn.device import to_device
from writerid_bench.nn.pooling import Moments

AT_ONCE = {"cpu": 32, "cuda": 512}
"""How many samples are pooled, and how many tiles go through the backbone, at a time."""
COVARIANCE_CHANNELS = 48
SHRINKAGE = 0.5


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


@dataclass(frozen=True)
class Description:
    """What the encoder makes of whole samples, with a row for each, on the CPU."""

    logits: Tensor
    styles: Tensor
    """The style embeddings."""
    inputs: Tensor
    """What the embeddings are made from: the pooled statistics, and then the histograms."""
    moments: Tensor
    """The probes' second-order statistics of the maps at the ink, if they were asked for."""

    @property
    def features(self) -> Matrix:
        """The features that templates are made of."""
        return torch.cat([self.inputs.half(), self.moments], dim=1).numpy()


@torch.no_grad()
def describe(
    encoder: Encoder, inputs: Inputs, wanted: Mask | None = None, *, moments: bool = False
) -> Description:
    """Describe the images, or the wanted ones, by their tiles, in one pass of the backbone."""
    device = encoder.eval().classify.weight.device
    wanted = np.ones(len(inputs.samples), bool) if wanted is None else wanted
    chunks = batched(compress(inputs, wanted), AT_ONCE[device.type])
    found = (_statistics(encoder, chunk, inputs.params, moments) for chunk in chunks)
    pooled, second_order = map(torch.cat, zip(*found, strict=True))
    both = pooled, inputs.histograms()[wanted].to(device)
    styles = encoder.embed(*both)
    outputs = encoder.classify(styles), styles, torch.cat(both, dim=1), second_order
    return Description(*(each.cpu() for each in outputs))


def _statistics(
    encoder: Encoder, images: Sequence[Image], params: EncoderParameters, moments: bool
) -> tuple[Tensor, Tensor]:
    """Return the mean of the tiles' pooled statistics, weighted by their ink, and any moments."""
    device = encoder.classify.weight.device
    at_once, stages = AT_ONCE[device.type], encoder.backbone.channels if moments else []
    means = torch.zeros(len(images), encoder.pooled_size, device=device)
    sums = [Moments(len(images), channels, COVARIANCE_CHANNELS, device) for channels in stages]
    for tiles in batched(_tiles(images, params), at_once):
        rows, darkness, inked, shares = map(np.stack, zip(*tiles, strict=True))
        if device.type == "cuda":
            # Choosing kernels for a new shape would take longer than repeating some tiles.
            darkness = np.resize(darkness, (at_once, *params.size))
        ink = torch.from_numpy(darkness).to(device)[:, None] / 255
        maps = [each[: len(tiles)] for each in encoder.maps(ink)]
        weighted = encoder.pool(maps) * torch.from_numpy(shares).to(means)[:, None]
        means.index_add_(0, torch.from_numpy(rows).to(device), weighted)
        for each, stage in zip(sums, maps, strict=False):
            each.add(rows.tolist(), stage, list(inked))
    return means, torch.cat([torch.zeros(len(images), 0), *(s.pooled() for s in sums)], 1).half()


def _tiles(
    images: Iterable[Image], params: EncoderParameters
) -> Iterator[tuple[int, Image, Mask, float]]:
    """Yield each tile's sample, darkness and ink, and its share of its sample's ink."""
    for sample, image in enumerate(images):
        pieces = some_pieces(image) if params.normalise and params.framing == "tiles" else [image]
        tiles = [tile for each in pieces for tile in canvas_of(each, params).tiles(params.size)]
        amounts = np.array([max(1, np.count_nonzero(inked)) for _, inked in tiles])
        for tile, share in zip(tiles, amounts / amounts.sum(), strict=True):
            yield sample, *tile, share


def model_of(encoder: Encoder, train: Labelled, params: EncoderParameters) -> Arrays:
    """Return the model to store: the trained encoder's weights, and templates of its features."""
    templates = _templates(encoder, train, params) if params.gallery else {}
    return prefixed(encoder=to_arrays(encoder.state_dict()), templates=templates)


def _templates(encoder: Encoder, train: Labelled, params: EncoderParameters) -> Arrays:
    copies = params.copies_per_sample
    wanted = np.zeros((len(train.batch), 1 + copies), bool)
    wanted[:, 0] = True
    wanted[:, 1:].flat[wanted_copies(train.writers, copies)] = True
    found = describe(encoder, training_inputs(train, params), wanted.ravel(), moments=True).features
    features = np.zeros((*wanted.shape, found.shape[1]), found.dtype)
    features[wanted] = found
    described = {"tuned": features[:, 0]} | ({"tuned copies": features[:, 1:]} if copies else {})
    texts = train.texts if params.discount_text else [""] * len(train.texts)
    return fit_with_copies(described, "tuned", train.writers, texts, SHRINKAGE, standardise=True)


def score_with(model: Arrays, batch: Batch, params: EncoderParameters) -> Matrix:
    """Return the (samples, writers) scores of a stored model's tuned network."""
    found = _description(model, batch, params)
    if templates := nested(model, "templates"):
        return template_similarity(templates, found.features)
    gallery = to_tensors(nested(model, "gallery"))
    return np.asarray(blend(found.logits, found.inputs, gallery) if gallery else found.logits)


def embed_with(model: Arrays, batch: Batch, params: EncoderParameters) -> Matrix:
    """Return the tuned network's whitened features or, without templates, its style embedding."""
    found = _description(model, batch, params)
    if templates := nested(model, "templates"):
        return whitened_embedding(templates, found.features)
    halves = [found.styles]
    if gallery := to_tensors(nested(model, "gallery")):
        halves.append(centre_products(found.inputs, gallery))
    return np.hstack([normalize(half).numpy() for half in halves])


def _description(model: Arrays, batch: Batch, params: EncoderParameters) -> Description:
    state, inputs = to_tensors(nested(model, "encoder")), Inputs(batch, params)
    encoder = Encoder(params, inputs.histograms().shape[1], writers=len(state["classify.weight"]))
    encoder.load_state_dict(state)
    return describe(to_device(encoder), inputs, moments=bool(nested(model, "templates")))
