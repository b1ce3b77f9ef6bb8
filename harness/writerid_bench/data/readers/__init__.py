"""One reader for each dataset format, and `READERS`, which finds them by name."""

from writerid_bench.data.readers.ahawp import Ahawp
from writerid_bench.data.readers.base import Reader
from writerid_bench.data.readers.cvl import Cvl
from writerid_bench.data.readers.iam import Iam
from writerid_bench.data.readers.icfhr2012 import Icfhr2012
from writerid_bench.data.readers.own import Folder, Manifest
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.data.readers.wills import Wills
from writerid_bench.data.readers.word_lists import Cerug, Firemaker

READERS: dict[str, type[Reader]] = {
    "synthetic": Synthetic,
    "manifest": Manifest,
    "folder": Folder,
    "iam": Iam,
    "ahawp": Ahawp,
    "cvl": Cvl,
    "cerug": Cerug,
    "firemaker": Firemaker,
    "icfhr2012": Icfhr2012,
    "wills": Wills,
}
