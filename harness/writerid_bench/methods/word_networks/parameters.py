"""What a sweep can set of either network."""

from typing import Annotated, ClassVar

from pydantic import Field

from writerid_bench.methods.base import Method
from writerid_bench.methods.networks.parameters import Precision

Side = Annotated[int, Field(ge=16, le=512, multiple_of=16)]


class WordParameters(Method):
    schedule: ClassVar[dict[float, float]]
    """From each share of the training on, the share of `learning_rate` that is used."""

    refit: bool = False
    """After validation, train again on training plus validation for the test."""

    channels: int = Field(64, ge=1, le=256)
    """Of the first block. Every other layer's width follows from it."""
    height: Side = 64
    """Of the frame that each word is fitted to, in pixels."""
    width: Side = 128
    """Of that frame."""
    widest_word: int = Field(640, ge=16)
    """A sample wider than this many pixels, or over half as high, is cut into pieces."""
    piece_width: int = Field(256, ge=16)
    """Roughly, of those pieces, in the sample's pixels. The defaults suit about 300 dpi."""

    epochs: int = Field(50, ge=1)
    """Passes over all words and pieces. The rate's schedule stretches to fit."""
    batch_size: int = Field(16, ge=1)
    """Frames per step."""
    learning_rate: float = Field(1e-4, gt=0)
    """Adam's first rate."""
    weight_decay: float = Field(1e-4, ge=0)
    """Adam's L2 penalty."""
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    """The share of each target that is spread over all writers."""
    precision: Precision = "float32"
    """Of the convolutions. `auto` is bfloat16 if the device that starts the training has it."""
