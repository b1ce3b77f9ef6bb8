"""The convolutional trunk and the linear classifier that both networks have."""

from abc import abstractmethod
from itertools import islice, pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from writerid_bench.methods.base import Batch
from writerid_bench.methods.networks.precision import MixedPrecision
from writerid_bench.methods.word_networks.frames import frames_of, moved, stacked
from writerid_bench.methods.word_networks.parameters import WordParameters

FRAMES_AT_ONCE = {"cpu": 16, "cuda": 64}


class WordNetwork(nn.Module):
    def __init__(self, params: WordParameters, writers: int) -> None:
        super().__init__()
        self.widths = [params.channels * 2**level for level in range(4)]
        self.trunk = nn.ModuleList(block(*pair) for pair in pairwise([1, *self.widths]))
        self.classify = nn.Linear(self.widths[-1], writers)
        self.precision = MixedPrecision(params.precision, self.trunk)
        self._params = params

    @abstractmethod
    def forward(self, ink: Tensor) -> Tensor:
        """(frames, 1, height, width) -> (frames, parts, features). Each part is classified."""

    def pyramid(self, ink: Tensor) -> list[Tensor]:
        """The trunk's maps, at strides of 1, 2, 4 and 8."""
        maps = [self.trunk[0](ink)]
        for level in self.trunk[1:]:
            maps.append(level(max_pool2d(maps[-1], 2)))
        return maps

    @torch.no_grad()
    def describe(self, batch: Batch) -> Tensor:
        """(samples, features): the mean over each sample's frames, centred, and their parts."""
        device = self.classify.weight.device
        sums, counts = torch.zeros(len(batch), self.widths[-1]), np.zeros(len(batch), np.float32)
        frames = frames_of(batch, self._params)
        while chunk := list(islice(frames, FRAMES_AT_ONCE[device.type])):
            samples, ink, room = stacked(chunk)
            sums.index_add_(0, samples, self(moved(ink.to(device), room // 2)).mean(1).cpu())
            np.add.at(counts, samples.numpy(), 1)
        return (sums / torch.from_numpy(counts)[:, None]).to(device)

    @torch.no_grad()
    def logits(self, batch: Batch) -> Tensor:
        """The classifier is linear, so these are also the mean of the parts' logits."""
        logits: Tensor = self.classify(self.describe(batch))
        return logits.cpu()


def block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(*_convolution(inputs, outputs), *_convolution(outputs, outputs))


def _convolution(inputs: int, outputs: int) -> list[nn.Module]:
    convolve = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return [convolve, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
