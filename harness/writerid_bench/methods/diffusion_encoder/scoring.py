"""Applying an encoder to whole samples."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from writerid_bench.arrays import Arrays, Image, Indices, Mask, Matrix, nested, prefixed
from writerid_bench.classifiers.templates import (
    fit_with_copies,
    template_similarity,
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
def describe(encoder: Encoder, inputs: Inputs, *, moments: bool = False) -> Description:
    """Describe samples by their tiles, in one pass of the backbone."""
    device = encoder.eval().classify.weight.device
    at_once, channels = AT_ONCE[device.type], encoder.backbone.channels
    pooled, second_order = [], []
    for chunk in batched(inputs, at_once):
        means = torch.zeros(len(chunk), encoder.pooled_size, device=device)
        sums = [
            Moments(len(chunk), each, COVARIANCE_CHANNELS, device) for each in channels if moments
        ]
        for tiles in batched(_tiles(chunk, inputs.params), at_once):
            rows, darkness, inked, weights = map(np.stack, zip(*tiles, strict=True))
            # Choosing kernels for a new shape would take a GPU longer than running blank tiles.
            blank = (at_once - len(tiles)) * (device.type == "cuda")
            ink = pad(torch.from_numpy(darkness).to(device)[:, None] / 255, (0,) * 7 + (blank,))
            maps = [each[: len(tiles)] for each in encoder.maps(ink)]
            weighted = encoder.pool(maps) * torch.from_numpy(weights).to(device).float()[:, None]
            means.index_add_(0, torch.from_numpy(rows).to(device), weighted)
            for each, stage in zip(sums, maps, strict=False):
                each.add(rows, stage, inked)
        pooled.append(means)
        second_order.append(
            torch.cat([torch.zeros(len(chunk), 0), *(s.pooled() for s in sums)], 1).half()
        )
    both = torch.cat(pooled), inputs.histograms().to(device)
    styles = encoder.embed(*both)
    on_device = encoder.classify(styles), styles, torch.cat(both, dim=1), torch.cat(second_order)
    return Description(*(each.cpu() for each in on_device))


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
    templates: Arrays = {}
    if params.gallery:
        features = describe(encoder, training_inputs(train, params), moments=True).features
        by_sample = features.reshape(len(train.batch), -1, features.shape[1])
        copies = {"tuned copies": by_sample[:, 1:]} if params.copies_per_sample else {}
        texts = train.texts if params.discount_text else [""] * len(train.texts)
        described = {"tuned": by_sample[:, 0], **copies}
        templates = fit_with_copies(
            described, "tuned", train.writers, texts, SHRINKAGE, standardise=True
        )
    return prefixed(encoder=to_arrays(encoder.state_dict()), templates=templates)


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
