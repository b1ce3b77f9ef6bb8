"""French soldiers' wills of 1914 to 1918, from HTR-United's CREMMA-AN Testaments de Poilus."""

import posixpath
import re
from dataclasses import replace
from typing import Literal

from writerid_bench.data.paths import files_in, stem_of
from writerid_bench.data.readers.base import FolderReader, Listing
from writerid_bench.data.samples import Sample

NAME = re.compile(r"TestamentsDePoilus_will_(?P<page>(?P<will>\w+)-\d+)", re.IGNORECASE)
EXAMPLE = "TestamentsDePoilus_will_AN_0006-0.jpg"


class Wills(FolderReader):
    """The pages of the wills, anywhere below the folder. A will's id stands for its writer."""

    format: Literal["wills"] = "wills"

    def listing(self) -> Listing:
        """List the pages, with the will that each file's name gives."""
        advice = "Set dataset.path to the folder that holds the pages."
        listing = self.list_by_name(files_in(self.path), _sample_named, EXAMPLE, advice)
        return replace(listing, holds_words=False)


def _sample_named(name: str, file: str) -> Sample | None:
    if not (match := NAME.fullmatch(stem_of(name))):
        return None
    return Sample(posixpath.basename(name), match["will"], match["page"], file=file)
