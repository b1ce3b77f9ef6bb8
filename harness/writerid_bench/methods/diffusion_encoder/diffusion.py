"""The denoiser's two parts in training: a loss that reaches the encoder, and more images."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from writerid_bench.arrays import Image
from writerid_bench.methods.diffusion_encoder.denoiser import Denoiser, tokens_of
from writerid_bench.methods.diffusion_encoder.encoder import Encoder
from writerid_bench.methods.diffusion_encoder.examples import Examples
from writerid_bench.methods.diffusion_encoder.parameters import EncoderParameters
from writerid_bench.methods.diffusion_encoder.spaces import Latents, Pixels

AT_ONCE = 32
SHEET_ROWS, SHEET_COLUMNS = 6, 4


class Diffusion:
    """Its targets are the middle frames of the training draws, and it is given nothing else."""

    def __init__(
        self,
        params: EncoderParameters,
        examples: Examples,
        files: Mapping[str, Path],
        device: torch.device,
    ) -> None:
        self._params, self._examples, self._device = params, examples, device
        texts = examples.texts if params.text_condition else [""] * len(examples)
        self._tokens = tokens_of(texts).to(device)
        self._space = Latents(files, device) if params.vae else Pixels()
        self._latents = None
        if params.vae:
            chunks = torch.arange(len(examples), device=device).split(AT_ONCE)
            self._latents = torch.cat([self._codes(draws) for draws in chunks])
        self.denoiser = Denoiser(self._space.channels, params.denoiser_width, params.embedding)
        self.random = torch.Generator(device)
        """Its own, so that the encoder meets the same crops with and without a denoiser."""

    def loss(self, draws: Tensor, embeddings: Tensor) -> Tensor:
        """For a batch of pairs, whose first draws are the targets."""
        targets = torch.arange(len(draws), device=self._device)[: self._params.denoiser_batch]
        styles = embeddings[targets ^ 1 if self._params.style_from == "other_word" else targets]
        chosen = draws[targets]
        return self.denoiser.loss(self._codes(chosen), styles, self._tokens[chosen], self.random)

    def extra_images(self, encoder: Encoder) -> dict[str, Tensor]:
        """`ink`, as bytes, and for each image the draw whose `style` it has."""
        count = max(1, round(self._params.generated * len(self._examples)))
        styles = self._some_draws(count)
        contents = styles if self._params.generated_noise < 1 else self._some_draws(count)
        ink = self.generate(encoder, styles, contents)
        return {"ink": (255 * ink).round().byte(), "style": styles}

    def sheet(self, encoder: Encoder) -> Image:
        """Real frames, each with its text generated in its style to its right."""
        draws = self._some_draws(SHEET_ROWS * SHEET_COLUMNS)
        real, generated = self._examples.crops.middle(draws), self.generate(encoder, draws, draws)
        gap = torch.full_like(real[..., :1], 0.3)
        cells = 255 * (1 - torch.cat([real, gap, generated], dim=3)[:, 0]).cpu().numpy()
        cells = np.pad(cells, [(0, 0), (2, 2), (2, 2)])
        rows = cells.reshape(SHEET_ROWS, SHEET_COLUMNS, *cells.shape[1:])
        return np.vstack([np.hstack(row) for row in rows]).astype(np.uint8)

    @torch.no_grad()
    def generate(self, encoder: Encoder, styles: Tensor, contents: Tensor) -> Tensor:
        """(images, 1, height, width) ink: the text of some draws, in the style of others."""
        encoder.eval()
        images = []
        for style, content in zip(styles.split(AT_ONCE), contents.split(AT_ONCE), strict=True):
            pooled = encoder.pool(self._examples.crops.middle(style))
            embeddings = encoder.embed(pooled, self._examples.histograms[style])
            start = self._codes(content), self._params.generated_noise
            codes = self.denoiser.sample(*start, embeddings, self._tokens[content], self.random)
            images.append(self._space.decode(codes))
        return torch.cat(images)

    def _some_draws(self, count: int) -> Tensor:
        """At random, and none twice before all have had a turn."""
        order = torch.randperm(len(self._examples), generator=self.random, device=self._device)
        return order.repeat(count // len(order) + 1)[:count]

    def _codes(self, draws: Tensor) -> Tensor:
        if self._latents is None:
            return self._space.encode(self._examples.crops.middle(draws))
        return self._latents[draws]
