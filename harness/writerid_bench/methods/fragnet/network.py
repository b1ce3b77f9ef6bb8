"""The fragment pathway."""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from writerid_bench.methods.word_networks.network import WordNetwork, block
from writerid_bench.methods.word_networks.parameters import WordParameters


class FragmentNetwork(WordNetwork):
    """Each level joins a fragment's own maps to the same window of the whole word's."""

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
        """(fragments x frames, channels, side, side)."""
        side, stride = self._side // reduction, self._stride // reduction
        tops, lefts = (range(0, length - side + 1, stride) for length in maps.shape[2:])
        return torch.cat([maps[..., y : y + side, x : x + side] for y in tops for x in lefts])
