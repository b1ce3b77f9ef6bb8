"""Arabic Handwritten Alphabets, Words and Paragraphs (Khan, Data in Brief 41, 2022)."""

import re
from pathlib import Path
from typing import Literal

from writerid_bench.data.paths import files_in, stem_of
from writerid_bench.data.readers.base import FolderReader, Listing
from writerid_bench.data.samples import Sample

# File names hold a romanisation, which does not give a word's length. The pages are those of the
# set's own extraction script; the spellings are model-labelled from the images.
PAGE_AND_SPELLING = {
    "azan": (1, "اذن"),
    "sakhar": (1, "صخر"),
    "mustadhafeen": (1, "المستضعفين"),
    "abjadiyah": (1, "الأبجدية"),
    "fasayakfeekahum": (1, "فسيكفيكهم"),
    "ghazaal": (2, "غزال"),
    "ghaleez": (2, "غليظ"),
    "qashtah": (2, "قشطة"),
    "shateerah": (2, "شطيرة"),
    "mehras": (2, "محراث"),
}
NAME = re.compile(rf"(user\d+)_({'|'.join(PAGE_AND_SPELLING)})_\d+")
WORDS_FOLDER = "isolated_words_per_user"


class Ahawp(FolderReader):
    """AHAWP's isolated words: the folder `isolated_words_per_user`, or the one above it."""

    format: Literal["ahawp"] = "ahawp"

    @property
    def folder(self) -> Path:
        """The parent of `isolated_words_per_user`, so that either path gives the same names."""
        return self.path.parent if self.path.name == WORDS_FOLDER else self.path

    def listing(self) -> Listing:
        """List AHAWP's word images, with the writer and the word that each file's name gives."""
        # The full download also holds alphabets and paragraphs, beside the words.
        within = f"{WORDS_FOLDER}/" if (self.folder / WORDS_FOLDER).is_dir() else ""
        files = (within + each for each in files_in(self.folder / within))
        advice = f"Set dataset.path to the folder that holds {WORDS_FOLDER}."
        return self.list_by_name(files, _sample_named, "user001_azan_001.png", advice)


def _sample_named(name: str, file: str) -> Sample | None:
    if not (match := NAME.fullmatch(stem_of(name).lower())):
        return None
    writer, word = match.groups()
    page, spelling = PAGE_AND_SPELLING[word]
    return Sample(name, writer, f"{writer}-{page}", spelling, file=file)
