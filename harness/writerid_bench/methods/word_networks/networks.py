"""The FragNet and GR-RNN networks, and the trunk and classifier that they share."""

from abc import abstractmethod
from itertools import islice, pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from writerid_bench.methods.base import Batch
from writerid_bench.methods.word_networks.frames import frames_of, moved, stacked
from writerid_bench.methods.word_networks.methods import WordParameters
from writerid_bench.nn.precision import MixedPrecision

FRAMES_AT_ONCE = {"cpu": 16, "cuda": 64}


class WordNetwork(nn.Module):
    """A four-block convolutional trunk under a linear classifier of writers."""

    def __init__(self, params: WordParameters, writers: int) -> None:
        super().__init__()
        self.widths = [params.channels * 2**level for level in range(4)]
        self.trunk = nn.ModuleList(block(*pair) for pair in pairwise([1, *self.widths]))
        self.classify = nn.Linear(self.widths[-1], writers)
        self.precision = MixedPrecision(params.precision, self.trunk)
        self._params = params

    @abstractmethod
    def forward(self, ink: Tensor) -> Tensor:
        """Return (frames, parts, features) for (frames, 1, height, width) ink.

        Each part of a frame is classified on its own.
        """

    def pyramid(self, ink: Tensor) -> list[Tensor]:
        """Return the trunk's feature maps, at strides of 1, 2, 4 and 8."""
        maps = [self.trunk[0](ink)]
        for level in self.trunk[1:]:
            maps.append(level(max_pool2d(maps[-1], 2)))
        return maps

    @torch.no_grad()
    def describe(self, batch: Batch) -> Tensor:
        """Return each sample's features: the mean over its centred frames and their parts."""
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
        """Return each sample's logits on the CPU, which are also the mean of its parts' logits."""
        logits: Tensor = self.classify(self.describe(batch))
        return logits.cpu()


def block(inputs: int, outputs: int) -> nn.Sequential:
    """Return two 3 x 3 convolutions, each with batch normalisation and a ReLU."""
    return nn.Sequential(*_convolution(inputs, outputs), *_convolution(outputs, outputs))


def _convolution(inputs: int, outputs: int) -> list[nn.Module]:
    convolve = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return [convolve, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class FragmentNetwork(WordNetwork):
    """FragNet, in which each level joins a fragment's maps to that window of the whole word's."""

    def __init__(self, params: WordParameters, writers: int, side: int, stride: int) -> None:
        super().__init__(params, writers)
        self._side, self._stride = side, stride
        self.entry = block(1, self.widths[0])
        outputs = [*self.widths[1:], self.widths[-1]]
        self.pathway = nn.ModuleList(
            block(2 * own, out) for own, out in zip(self.widths, outputs, strict=True)
        )

    def forward(self, ink: Tensor) -> Tensor:
        with self.precision.autocast(ink):
            maps = self.entry(self._fragments(ink, 1))
            for level, (join, whole) in enumerate(
                zip(self.pathway, self.pyramid(ink), strict=True)
            ):
                maps = max_pool2d(join(torch.cat([self._fragments(whole, 2**level), maps], 1)), 2)
        features: Tensor = maps.float().mean((2, 3)).unflatten(0, (-1, len(ink)))
        return features.transpose(0, 1)

    def _fragments(self, maps: Tensor, reduction: int) -> Tensor:
        """Cut maps into square windows, as (fragments x frames, channels, side, side)."""
        side, stride = self._side // reduction, self._stride // reduction
        tops, lefts = (range(0, length - side + 1, stride) for length in maps.shape[2:])
        return torch.cat([maps[..., y : y + side, x : x + side] for y in tops for x in lefts])


class RecurrentNetwork(WordNetwork):
    """GR-RNN, in which a residual GRU reads a word's strips, starting from its global context."""

    def __init__(self, params: WordParameters, writers: int, *, vertical: bool) -> None:
        super().__init__(params, writers)
        self._vertical = vertical
        self.widen = nn.Linear(*self.widths[-2:])
        self.cell = nn.GRUCell(self.widths[-1], self.widths[-1])

    def forward(self, ink: Tensor) -> Tensor:
        with self.precision.autocast(ink):
            local, context = (max_pool2d(maps, 2) for maps in self.pyramid(ink)[-2:])
        hidden, states = context.float().mean((2, 3)), []
        for strip in self.widen(self._strips(local.float())):
            hidden = self.cell(strip, hidden) + strip
            states.append(hidden)
        return torch.stack(states, dim=1).sum(1, keepdim=True)

    def _strips(self, maps: Tensor) -> Tensor:
        """Average each pair of columns, or each row, into (strips, frames, channels)."""
        means = maps.mean(2).unflatten(2, (-1, 2)).mean(3) if self._vertical else maps.mean(3)
        return means.permute(2, 0, 1)
