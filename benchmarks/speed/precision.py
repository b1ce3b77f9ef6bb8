"""The encoder's training crops a second, by backbone and precision: precision.py BACKBONE...

It runs on a GPU if there is one, and otherwise on one CPU thread.
"""

import sys
import time

import torch

from writerid_bench.methods.diffusion_encoder.encoder import Encoder
from writerid_bench.methods.diffusion_encoder.method import DiffusionEncoder
from writerid_bench.nn.device import to_device, visible_device

WARM_UP_STEPS = 2
SECONDS = 1.5


def crops_a_second(backbone: str, precision: str) -> float:
    params = DiffusionEncoder(backbone=backbone, precision=precision)
    encoder = to_device(Encoder(params, bins=0, writers=2))
    ink = torch.rand(params.batch_size, 1, *params.size, device=visible_device())

    def step() -> None:
        total = encoder.pool(encoder.maps(ink)).sum()
        total.backward()
        total.item()  # waits for a GPU

    for _ in range(WARM_UP_STEPS):
        step()
    start, steps = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SECONDS:
        step()
        steps += 1
    return steps * params.batch_size / elapsed


if __name__ == "__main__":
    torch.set_num_threads(1)
    print("| backbone | float32 | bfloat16 |\n| --- | ---: | ---: |")
    for name in sys.argv[1:]:
        rates = (f"{crops_a_second(name, each):.0f}" for each in ("float32", "bfloat16"))
        print(f"| `{name}` | {' | '.join(rates)} |", flush=True)
