"""An epoch's batches, made of pairs of different words by one writer."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from writerid_bench.arrays import Indices
from writerid_bench.classifiers.templates import word_numbers
from writerid_bench.methods.base import Labelled
from writerid_bench.methods.diffusion_encoder.crops import Crops
from writerid_bench.methods.diffusion_encoder.losses import text_prior
from writerid_bench.methods.diffusion_encoder.method import EncoderParameters
from writerid_bench.methods.diffusion_encoder.scoring import histograms_of
from writerid_bench.nn.device import DeviceTensor


def paired_batches(
    writers: Indices, words: Indices, batch_size: int, rng: np.random.Generator
) -> list[Indices]:
    """Every row at least once. Items 2i and 2i + 1 of a batch are a pair."""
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
class Step:
    """What one step trains on, a row per crop."""

    ink: Tensor
    histograms: Tensor
    writers: Tensor
    prior: Tensor

    def __add__(self, other: "Step") -> "Step":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Step(*map(torch.cat, pairs))


class Examples:
    """Draws are numbered on the CPU, and their data comes out on the device."""

    def __init__(
        self, train: Labelled, params: EncoderParameters, seed: int, device: torch.device
    ) -> None:
        self._batch_size, self._device = params.batch_size, device
        self.crops = Crops(train.batch, params, seed, device)
        samples = self.crops.samples
        one_draw = np.bincount(samples) == 1
        self.texts = [train.texts[sample] if one_draw[sample] else "" for sample in samples]
        """Empty for a sample of several draws, since a frame shows only a scrap of its text."""
        histograms = histograms_of(train.batch, params)
        self.histograms = DeviceTensor(histograms[samples], device)
        self.bins, self.writer_count = histograms.shape[1], int(train.writers.max()) + 1

        words = word_numbers(train.texts)
        # A text that occurs once says nothing, and most lines' do. Those share the row of no text.
        telling = np.bincount(words) > 1
        telling[0] = False
        repeated = (telling.cumsum() * telling)[words]
        counts = np.zeros((repeated.max() + 1, self.writer_count), np.float32)
        if params.discount_text:
            np.add.at(counts, (repeated, train.writers), 1)
            counts[0] = 0
        self._counts = DeviceTensor(torch.from_numpy(counts), device)
        self._writers = torch.from_numpy(train.writers[samples])
        self._words, self._repeated = words[samples], torch.from_numpy(repeated[samples])

    def __len__(self) -> int:
        return len(self.texts)

    def batches(self, rng: np.random.Generator) -> list[Tensor]:
        """An epoch's draws."""
        batches = paired_batches(self._writers.numpy(), self._words, self._batch_size, rng)
        return list(map(torch.from_numpy, batches))

    def step(self, draws: Tensor) -> Step:
        writers = self._writers[draws].to(self._device)
        prior = text_prior(self._counts[self._repeated[draws]], writers)
        return Step(self.crops.random(draws), self.histograms[draws], writers, prior)

    def generated_step(self, ink: Tensor, styles: Tensor) -> Step:
        """Images as bytes, by the writers of the draws whose style they have."""
        prior = torch.zeros(len(styles), self.writer_count, device=self._device)
        writers = self._writers[styles].to(self._device)
        return Step(ink.to(self._device) / 255, self.histograms[styles], writers, prior)
