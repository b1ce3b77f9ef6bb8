"""The sharpener, which redraws the generator's blurred strokes with each writer's pen.

A briefly trained UNet places strokes well, but cannot learn their edges from large patches. A small
network learns those quickly, from crops of real words whose codes have been blurred.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, interpolate, mse_loss, pad, silu

from writerid_bench.methods.base import Fitting
from writerid_bench.methods.diffusion_encoder.codes import Patches, as_bytes
from writerid_bench.methods.trainer import Losses, Trainer, warm_up_and_decay
from writerid_bench.nn.device import DeviceTensor, visible_device

WIDTH, DILATIONS = 32, (1, 2, 1, 1)
GAIN = 4
"""Brings the codes to a deviation of about 1."""
CROP, BATCH_SIZE, LEARNING_RATE = 32, 32, 4e-3
EDGE = 3
"""The loss leaves out this many pixels along a crop's edges, where the blur saw only one side."""
BLUR, BLUR_REACH = (1.0, 2.2), 4
"""The range of the Gaussian blur's deviation, and the radius of its kernel, in pixels."""
NOISES = {1: 0.012, 4: 0.02, CROP: 0.04}
"""The deviation of the noise that is added at each size of grain, in pixels."""


class Sharpener(nn.Module):
    """Predicts ink from blurred codes that are laid out as pixels, given the writer."""

    def __init__(self, writers: int) -> None:
        super().__init__()
        self.pens = nn.Parameter(torch.zeros(writers, len(DILATIONS), 2, WIDTH, 1, 1))
        self.first = nn.Sequential(nn.PixelUnshuffle(2), nn.Conv2d(4, WIDTH, 3, padding=1))
        self.blocks = nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, 1, d, d) for d in DILATIONS)
        self.last = nn.Sequential(nn.Conv2d(WIDTH, 4, 1), nn.PixelShuffle(2))

    def forward(self, blurred: Tensor, writers: Tensor) -> Tensor:
        """Return (images, 1, height, width) ink, from 0 to about 1."""
        hidden, pens = self.first(GAIN * blurred), self.pens.index_select(0, writers)
        for block, pen in zip(self.blocks, pens.unbind(1), strict=True):
            hidden = hidden + block(silu(hidden * (1 + pen[:, 0]) + pen[:, 1]))
        ink: Tensor = self.last(hidden) / GAIN
        return ink

    def redraw(self, codes: Tensor, writers: Tensor) -> Tensor:
        """Return the framed words that generated codes stand for, as `Patches.decode` does."""
        # Smoothing hides the seams between patches, which training has not shown.
        smooth = avg_pool2d(pad(Patches.as_pixels(codes), (1,) * 4, "replicate"), 3, 1)
        return as_bytes(self(smooth, writers))


class SharpenerTrainer(Trainer):
    """Trains the sharpener on random crops of the training words, in a single epoch."""

    def __init__(self, fitting: Fitting, codes: Tensor, steps: int) -> None:
        device, writers = visible_device(), torch.from_numpy(fitting.train.writers)
        self._codes, self._writers = DeviceTensor(codes, device), writers.to(device)
        self._steps = steps
        torch.manual_seed(fitting.seed)
        self.sharpener = Sharpener(int(writers.max()) + 1)
        super().__init__(fitting, self.sharpener, torch.optim.AdamW, 1, 0.01)

    def plan_epoch(self, epoch: int, seed: int) -> list[tuple[Tensor]]:
        """Return each step's words, drawn at random."""
        return [(each,) for each in torch.randint(len(self._writers), (self._steps, BATCH_SIZE))]

    def step_losses(self, *inputs: Tensor) -> Losses:
        """Return the squared error of the predicted ink."""
        (rows,) = inputs
        crops = _random_crops(Patches.as_pixels(self._codes[rows].float()))
        predicted = self.sharpener(_degraded(crops), self._writers[rows])
        inner = (..., slice(EDGE, -EDGE), slice(EDGE, -EDGE))
        return {"loss": (1.0, mse_loss(predicted[inner], Patches.ink_of(crops)[inner]))}

    def scheduled_learning_rate(self, progress: float) -> float:
        """Return the learning rate of a schedule with a linear warm-up and a linear decay to 0."""
        return LEARNING_RATE * warm_up_and_decay(progress)


def _random_crops(frames: Tensor) -> Tensor:
    """Return a crop of each frame, from nearer its middle than its edges, where the word is."""
    for axis in (2, 3):
        side, device = min(CROP, frames.shape[axis]), frames.device
        places = 0.2 + 0.6 * torch.rand(len(frames), 1, 1, 1, device=device)
        offsets = torch.arange(side, device=device).view(-1, *[1] * (3 - axis))
        starts = (places * (frames.shape[axis] - side)).long()
        frames = frames.take_along_dim(starts + offsets, axis)
    return frames


def _degraded(crops: Tensor) -> Tensor:
    """Blur each crop by its own amount, and add noise of several grains."""
    count, device, size = len(crops), crops.device, crops.shape[2:]
    deviations = BLUR[0] + (BLUR[1] - BLUR[0]) * torch.rand(count, 1, 1, 1, device=device)
    distances = torch.arange(-BLUR_REACH, BLUR_REACH + 1, device=device)
    kernels = (-((distances / deviations) ** 2) / 2).softmax(-1)
    layers = pad(crops, (BLUR_REACH,) * 4, "replicate").transpose(0, 1)
    blurred = conv2d(conv2d(layers, kernels, groups=count), kernels.mT, groups=count).transpose(
        0, 1
    )
    for grain, deviation in NOISES.items():
        noise = torch.randn(count, 1, *(-(-side // grain) for side in size), device=device)
        blurred = blurred + deviation * interpolate(noise, size, mode="bicubic")
    return blurred
