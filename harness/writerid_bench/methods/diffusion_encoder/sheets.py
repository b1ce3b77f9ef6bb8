"""Pictures that show what the denoiser and the generator make."""

from collections.abc import Iterable, Sequence

import numpy as np

from writerid_bench.arrays import Image

COLUMNS = 3


def sheet_of(examples: Iterable[Sequence[Image]]) -> Image:
    """Lay out examples in columns. Each is some grey images of one size, shown side by side."""
    ruled = ([np.pad(image, 1, constant_values=160) for image in each] for each in examples)
    cells = [np.pad(np.hstack(each), 4, constant_values=255) for each in ruled]
    cells += [np.full_like(cells[0], 255)] * (-len(cells) % COLUMNS)
    return np.block([cells[start : start + COLUMNS] for start in range(0, len(cells), COLUMNS)])
