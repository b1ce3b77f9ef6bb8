"""Seeded, generated handwriting that needs no files."""

from writerid_bench.data.synthetic.vocabulary import VOCABULARY
from writerid_bench.data.synthetic.word import write_word

__all__ = ["VOCABULARY", "write_word"]
