"""The global-context residual recurrence."""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from writerid_bench.methods.word_networks.network import WordNetwork
from writerid_bench.methods.word_networks.parameters import WordParameters


class RecurrentNetwork(WordNetwork):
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
        """(strips, frames, channels): the mean of each pair of columns, or of each row."""
        means = maps.mean(2).unflatten(2, (-1, 2)).mean(3) if self._vertical else maps.mean(3)
        return means.permute(2, 0, 1)
