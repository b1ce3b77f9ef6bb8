"""One reader for each dataset format, and `READERS`, which finds them by name."""

from typing import Any

from pydantic import ValidationInfo

from writerid_bench.data.readers.ahawp import Ahawp
from writerid_bench.data.readers.base import Reader
from writerid_bench.data.readers.cvl import Cvl
from writerid_bench.data.readers.iam import Iam
from writerid_bench.data.readers.icfhr2012 import Icfhr2012
from writerid_bench.data.readers.own import Folder, Manifest
from writerid_bench.data.readers.synthetic import Synthetic
from writerid_bench.data.readers.wills import Wills
from writerid_bench.data.readers.word_lists import Cerug, Firemaker
from writerid_bench.settings import chosen, refuse_unknown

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


def parse_reader(given: Any, info: ValidationInfo) -> Reader:
    """Validate a dataset's section of a sweep file as the reader that its `format` names."""
    if isinstance(given, dict) and "format" not in given:
        refuse_unknown(given, (key for each in READERS.values() for key in each.model_fields))
    return chosen(given, "format", READERS).model_validate(given, context=info.context)
