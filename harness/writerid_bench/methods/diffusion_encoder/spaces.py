"""The spaces that the denoiser can work in. Each maps ink from 0 to 1 to about unit variance."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from diffusers.models.autoencoders.autoencoder_kl import AutoencoderKL
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import pixel_shuffle, pixel_unshuffle


class Pixels:
    """Patches become channels, which loses nothing and leaves the UNet a 16th of the places."""

    PATCH = 4
    MEAN, DEVIATION = 0.1, 0.2
    channels = PATCH**2

    def encode(self, ink: Tensor) -> Tensor:
        return pixel_unshuffle((ink - self.MEAN) / self.DEVIATION, self.PATCH)

    def decode(self, codes: Tensor) -> Tensor:
        return (pixel_shuffle(codes, self.PATCH) * self.DEVIATION + self.MEAN).clamp(0, 1)


class Latents:
    """Those of a frozen VAE for colour images."""

    def __init__(self, files: Mapping[str, Path], device: torch.device) -> None:
        vae: Any = AutoencoderKL.from_config(AutoencoderKL.load_config(files["vae_config"]))
        weights = load_file(files["vae"])
        vae._fix_state_dict_keys_on_load(weights)
        vae.load_state_dict(weights)
        self._vae = vae.to(device).eval().requires_grad_(False)
        self._scale: float = vae.config.scaling_factor
        self.channels: int = vae.config.latent_channels

    def encode(self, ink: Tensor) -> Tensor:
        codes: Tensor = self._vae.encode((1 - 2 * ink).expand(-1, 3, -1, -1)).latent_dist.mode()
        return codes * self._scale

    def decode(self, codes: Tensor) -> Tensor:
        colours: Tensor = self._vae.decode(codes / self._scale).sample
        return ((1 - colours.mean(1, keepdim=True)) / 2).clamp(0, 1)
