"""Readers by the name of their format."""

from writerid_bench.data.readers.ahawp import Ahawp
from writerid_bench.data.readers.base import Reader
from writerid_bench.data.readers.iam import Iam
from writerid_bench.data.readers.synthetic import Synthetic

READERS: dict[str, type[Reader]] = {"synthetic": Synthetic, "iam": Iam, "ahawp": Ahawp}
