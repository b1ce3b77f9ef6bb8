"""Decoding several readers' images into one store, which finds the copies between them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from writerid_bench.arrays import Image
from writerid_bench.data.decoding import Decoded, decode
from writerid_bench.data.formats.resolution import Scan
from writerid_bench.data.image_store import ImageStore
from writerid_bench.data.readers.base import Listing, Reader
from writerid_bench.data.samples import Sample

Source = tuple[Reader, Sequence[Sample]]
"""A reader and some of its samples."""


def decode_together(
    sources: Sequence[Source], cache: Path, *, keep: bool = True
) -> tuple[ImageStore, list[Decoded]]:
    """Decode every source's samples in turn, as `decode` does. The first decides on binarising."""
    readers = tuple(reader for reader, _ in sources)
    samples = [
        replace(sample, name=f"{number}/{sample.name}")
        for number, (_, listed) in enumerate(sources)
        for sample in listed
    ]
    joint = _JointReader(format="joint", binarise=readers[0].binarise, readers=readers)
    return decode(joint, samples, cache, keep=keep)


class _JointReader(Reader):
    """Hands each sample to the reader whose number its name starts with."""

    readers: tuple[Reader, ...]

    @property
    def reads_files(self) -> bool:
        return any(reader.reads_files for reader in self.readers)

    @property
    def modules(self) -> list[str]:
        return [__name__, *(module for reader in self.readers for module in reader.modules)]

    def listing(self) -> Listing:
        raise NotImplementedError

    def signature(self, sample: Sample) -> str:
        reader, own = self._owner(sample)
        return reader.signature(own)

    def scan(self, sample: Sample) -> Scan:
        reader, own = self._owner(sample)
        return reader.scan(own)

    def outlined(self, sample: Sample, image: Image) -> Image:
        reader, own = self._owner(sample)
        return reader.outlined(own, image)

    def _owner(self, sample: Sample) -> tuple[Reader, Sample]:
        number, _, name = sample.name.partition("/")
        return self.readers[int(number)], replace(sample, name=name)
