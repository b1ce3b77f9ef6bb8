"""The reader for generated handwriting, with which a sweep needs no files."""

from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Literal

from pydantic import Field

from writerid_bench.data.formats.resolution import Scan
from writerid_bench.data.readers.base import Listing, Reader
from writerid_bench.data.samples import Sample
from writerid_bench.data.synthetic import VOCABULARY, write_word
from writerid_bench.keys import key_of


class Synthetic(Reader):
    """Seeded cursive words of 1 to 8 letters. Every page holds the same words."""

    format: Literal["synthetic"] = "synthetic"
    writers: int = Field(20, ge=2, le=10_000)
    """The number of writers to generate."""
    pages: int = Field(5, ge=1, le=100)
    """The number of pages per writer."""
    words: int = Field(16, ge=1, le=len(VOCABULARY))
    """The number of words per page."""
    seed: int = Field(0, ge=0)
    """The seed of the generated handwriting. Another seed gives other writers."""

    def listing(self) -> Listing:
        """List a sample for each word on each page of each synthetic writer."""
        writers = [f"synthetic-{self.seed}-{number:04}" for number in range(self.writers)]
        return Listing(
            [
                Sample(f"synthetic/{w:04}/{p:02}/{n:02}", writer, f"{writer}-{p}", text)
                for w, writer in enumerate(writers)
                for p in range(self.pages)
                for n, text in enumerate(VOCABULARY[: self.words])
            ]
        )

    def signature(self, sample: Sample) -> str:
        """Return a cache key of the fonts, the seed and the sample's name."""
        return f"{_fonts_key()}/{self.seed}/{sample.name}"

    def scan(self, sample: Sample) -> Scan:
        """Generate the image of the sample's word in its writer's hand."""
        writer, page, word = map(int, PurePosixPath(sample.name).parts[1:])
        image = write_word(VOCABULARY[word], seed=self.seed, writer=writer, page=page, sample=word)
        return Scan(image)


@cache
def _fonts_key() -> str:
    fonts = (files("writerid_bench.data.synthetic") / "hershey").iterdir()
    return key_of(sorted(font.read_text() for font in fonts if font.name.endswith(".jhf")))
