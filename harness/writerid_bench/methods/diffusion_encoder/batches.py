"""The encoder's training set, and its batches of pairs of different words by one writer."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from writerid_bench.arrays import Image, Indices
from writerid_bench.classifiers.templates import word_ids
from writerid_bench.methods.base import Labelled
from writerid_bench.methods.diffusion_encoder.crops import Crops
from writerid_bench.methods.diffusion_encoder.losses import text_prior
from writerid_bench.methods.diffusion_encoder.method import EncoderParameters
from writerid_bench.methods.diffusion_encoder.scoring import training_inputs
from writerid_bench.nn.device import DeviceTensor


def paired_batches(
    writers: Indices, words: Indices, batch_size: int, rng: np.random.Generator
) -> list[Indices]:
    """Return an epoch's batches, which hold every row. Rows 2i and 2i + 1 of a batch are a pair."""
    shuffled_words = rng.permutation(words.max() + 1)[words]
    order = np.lexsort((rng.random(len(words)), shuffled_words, writers))
    pairs = []
    for rows in np.split(order, np.flatnonzero(np.diff(writers[order])) + 1):
        # In order of word, rows half a list apart differ unless one word is most of the list.
        half = (len(rows) + 1) // 2
        pairs.append(np.column_stack([rows[:half], rows[-half:]]))
    shuffled = rng.permuted(rng.permutation(np.concatenate(pairs)), axis=1)
    batches = np.array_split(shuffled, max(1, round(2 * len(shuffled) / batch_size)))
    return [batch.ravel() for batch in batches]


@dataclass(frozen=True)
class StepData:
    """The inputs and labels of one training step, with a row per crop."""

    ink: Tensor
    histograms: Tensor
    writers: Tensor
    prior: Tensor


@dataclass(frozen=True)
class Generated:
    """Generated images, each with the training rows whose writer and whose text it has."""

    images: Sequence[Image]
    styles: Indices
    contents: Indices


class TrainingSet:
    """The labelled training items, on the device. A word is one item, and a line several."""

    def __init__(
        self,
        train: Labelled,
        generated: Generated,
        params: EncoderParameters,
        seed: int,
        device: torch.device,
    ) -> None:
        self._batch_size = params.batch_size
        inputs = training_inputs(train, params)
        self.crops = Crops(chain(inputs, generated.images), params, seed, device)
        images, real, stride = self.crops.samples, len(inputs.samples), 1 + inputs.copies
        self.epoch_size = int(np.sum((images < real) & (images % stride == 0)))
        """The items that an epoch takes. Copies and generated images only replace some of them."""
        histograms = inputs.histograms()
        # A generated image borrows those of a real one by its writer.
        sources = np.r_[:real, stride * generated.styles][images]
        self.histograms = DeviceTensor(histograms[sources], device)
        self.bins, self.writer_count = histograms.shape[1], int(train.writers.max()) + 1
        writers = train.writers[inputs.samples[sources]]
        samples = np.r_[inputs.samples, generated.contents][images]

        words = word_ids(train.texts)
        # A text that occurs once says nothing, and most lines' do. Those share the row of no text.
        telling = np.bincount(words) > 1
        telling[0] = False
        repeated = (telling.cumsum() * telling)[words]
        counts = np.zeros((repeated.max() + 1, self.writer_count), np.float32)
        if params.discount_text:
            np.add.at(counts, (repeated, train.writers), 1)
            counts[0] = 0
        self._counts = DeviceTensor(torch.from_numpy(counts), device)
        self._labels = writers, words[samples]
        self._writers = torch.from_numpy(writers).to(device)
        self._repeated = torch.from_numpy(repeated[samples] * (images < real)).to(device)

    def __len__(self) -> int:
        return len(self._writers)

    def batches(self, rng: np.random.Generator) -> list[Tensor]:
        """Return the items of each of an epoch's batches, on the CPU."""
        batches = paired_batches(*self._labels, self._batch_size, rng)
        kept = max(1, round(len(batches) * self.epoch_size / len(self)))
        return list(map(torch.from_numpy, batches[:kept]))

    def step(self, items: Tensor) -> StepData:
        """Return a random crop of each of these items, with its features and labels."""
        writers = self._writers[items]
        prior = text_prior(self._counts[self._repeated[items]], writers)
        return StepData(self.crops.random(items), self.histograms[items], writers, prior)
