"""A training part as the network meets it: draws, each with its crops, histograms and labels."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from writerid_bench.methods.base import Labelled
from writerid_bench.methods.diffusion_encoder.crops import Crops
from writerid_bench.methods.diffusion_encoder.framing import canvas_of
from writerid_bench.methods.diffusion_encoder.losses import text_prior
from writerid_bench.methods.diffusion_encoder.pairs import paired_batches
from writerid_bench.methods.diffusion_encoder.parameters import EncoderParameters
from writerid_bench.methods.diffusion_encoder.scoring import histograms_of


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
    def __init__(
        self, train: Labelled, params: EncoderParameters, seed: int, device: torch.device
    ) -> None:
        self._batch_size, self._device = params.batch_size, device
        self.crops = Crops((canvas_of(each, params) for each in train.batch), params, seed, device)
        samples = self.crops.samples
        self.texts = [train.texts[sample] for sample in samples]
        self.histograms = histograms_of(train.batch, params)[samples].to(device)
        self.writer_count = int(train.writers.max()) + 1

        vocabulary, words = np.unique([t.casefold() for t in train.texts], return_inverse=True)
        counts = np.zeros((len(vocabulary), self.writer_count), np.float32)
        if params.discount_text:
            np.add.at(counts, (words, train.writers), 1)
            counts[vocabulary == ""] = 0
        self._counts = torch.from_numpy(counts).to(device)
        self._labels = np.stack([train.writers[samples], words[samples]])
        self._writers, self._words = torch.from_numpy(self._labels).to(device)

    def __len__(self) -> int:
        return len(self.texts)

    def batches(self, rng: np.random.Generator) -> list[Tensor]:
        """An epoch's draws."""
        writers, words = self._labels
        batches = paired_batches(writers, words, self._batch_size, rng)
        return [torch.from_numpy(batch).to(self._device) for batch in batches]

    def step(self, draws: Tensor, ink: Tensor | None = None) -> Step:
        """Random crops of the draws, or else the given `ink` under their labels."""
        writers = self._writers[draws]
        prior = text_prior(self._counts[self._words[draws]], writers)
        ink = self.crops.random(draws) if ink is None else ink
        return Step(ink, self.histograms[draws], writers, prior)
