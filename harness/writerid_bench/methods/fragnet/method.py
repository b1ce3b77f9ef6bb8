"""The `fragnet` method."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field, model_validator

from writerid_bench.methods.word_networks.method import WordMethod
from writerid_bench.methods.word_networks.parameters import Side
from writerid_bench.settings import BadSetting

if TYPE_CHECKING:
    from writerid_bench.methods.word_networks.network import WordNetwork


class FragNet(WordMethod):
    """A feature pyramid, and a second pathway that classifies its fragments (He and Schomaker)."""

    name: ClassVar[str] = "fragnet"
    schedule: ClassVar[dict[float, float]] = {0: 1, 10 / 30: 0.5, 20 / 30: 0.1, 25 / 30: 0.05}

    epochs: int = Field(30, ge=1)
    """Passes over all words and pieces. The rate's schedule stretches to fit."""
    batch_size: int = Field(10, ge=1)
    """Frames per step."""
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    """The share of each target that is spread over all writers."""
    fragment: Side = 64
    """The side of a square fragment, in the frame's pixels: the 64 of FragNet-64."""
    stride: int = Field(16, ge=8, multiple_of=8)
    """From one fragment to the next, across and down."""

    @model_validator(mode="after")
    def _fragments_fit(self) -> Self:
        if self.fragment > (side := min(self.height, self.width)):
            raise BadSetting(f"a fragment must fit in the frame; set {side} or less", "fragment")
        return self

    def unused_parameters(self) -> Iterator[str]:
        if self.fragment == self.height == self.width:
            yield "stride"

    def network(self, writers: int) -> "WordNetwork":
        from writerid_bench.methods.fragnet.network import FragmentNetwork

        return FragmentNetwork(self, writers, self.fragment, self.stride)
