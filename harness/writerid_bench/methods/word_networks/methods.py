"""The `fragnet` and `gr_rnn` methods. Torch is imported only when a network is needed."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from writerid_bench.arrays import Arrays, Matrix
from writerid_bench.methods.base import Appetite, Batch, Fitting, Method
from writerid_bench.nn.parameters import Precision
from writerid_bench.settings import BadSetting

if TYPE_CHECKING:
    from writerid_bench.methods.word_networks.networks import WordNetwork
    from writerid_bench.methods.word_networks.training import WordTrainer


Side = Annotated[int, Field(ge=16, le=512, multiple_of=16)]


class WordParameters(Method):
    """The parameters that `fragnet` and `gr_rnn` share."""

    schedule: ClassVar[dict[float, float]]
    """The factor of `learning_rate` that applies from each fraction of the training on."""

    refit: bool = False
    """After validation, train again on training plus validation for the test."""

    channels: int = Field(64, ge=1, le=256)
    """The channels of the first block. Every other layer's width follows from it."""
    height: Side = 64
    """The height of the frame that each word is fitted to, in pixels."""
    width: Side = 128
    """The width of the frame that each word is fitted to, in pixels."""
    widest_word: int = Field(640, ge=16)
    """A sample wider than this many pixels, or over half as high, is cut into pieces."""
    piece_width: int = Field(256, ge=16)
    """The rough width of a larger sample's pieces, in its pixels. The default suits 300 dpi."""

    epochs: int = Field(50, ge=1)
    """Passes over all words and pieces. The rate's schedule stretches to fit."""
    batch_size: int = Field(16, ge=1)
    """Frames per step."""
    learning_rate: float = Field(1e-4, gt=0)
    """Adam's first rate."""
    weight_decay: float = Field(1e-4, ge=0)
    """Adam's L2 penalty."""
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    """The fraction of each target that is spread over all writers."""
    precision: Precision = "float32"
    """The convolutions' number format. `auto` is bfloat16 if the first device to train has it."""


class WordMethod(WordParameters):
    """A method that trains a `WordNetwork` from random weights."""

    appetite: ClassVar[Appetite] = Appetite(cpus=8, gpu=True, memory_gb=3, several_gpus=True)

    @abstractmethod
    def network(self, writers: int) -> "WordNetwork":
        """Build this method's network for that many writers, with random weights."""

    def trainer(self, fitting: Fitting) -> "WordTrainer":
        """Return the trainer of a new network."""
        from writerid_bench.methods.word_networks.training import WordTrainer

        return WordTrainer(self.network, self, fitting)

    def fit(self, fitting: Fitting) -> Arrays:
        return self.trainer(fitting).run()

    def score(self, model: Arrays, batch: Batch) -> Matrix:
        return np.asarray(self._trained(model).logits(batch))

    def embed(self, model: Arrays, batch: Batch) -> Matrix:
        return np.asarray(self._trained(model).describe(batch).cpu())

    def _trained(self, model: Arrays) -> "WordNetwork":
        from writerid_bench.nn.checkpoints import to_tensors
        from writerid_bench.nn.device import to_device

        network = self.network(len(model["classify.weight"]))
        network.load_state_dict(to_tensors(model))
        return to_device(network).eval()


class FragNet(WordMethod):
    """A feature pyramid, and a second pathway that classifies its fragments (He and Schomaker)."""

    name: ClassVar[str] = "fragnet"
    schedule: ClassVar[dict[float, float]] = {0: 1, 10 / 30: 0.5, 20 / 30: 0.1, 25 / 30: 0.05}

    epochs: int = Field(30, ge=1)
    """Passes over all words and pieces. The rate's schedule stretches to fit."""
    batch_size: int = Field(10, ge=1)
    """Frames per step."""
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    """The fraction of each target that is spread over all writers."""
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
        from writerid_bench.methods.word_networks.networks import FragmentNetwork

        return FragmentNetwork(self, writers, self.fragment, self.stride)


class GrRnn(WordMethod):
    """A residual GRU over a word's strips, started from its global context (He and Schomaker)."""

    name: ClassVar[str] = "gr_rnn"
    schedule: ClassVar[dict[float, float]] = {step / 5: 0.5**step for step in range(5)}

    strips: Literal["vertical", "horizontal"] = "vertical"
    """Read from left to right, 16 pixels at a time, or from top to bottom, 8 at a time."""

    def network(self, writers: int) -> "WordNetwork":
        from writerid_bench.methods.word_networks.networks import RecurrentNetwork

        return RecurrentNetwork(self, writers, vertical=self.strips == "vertical")
