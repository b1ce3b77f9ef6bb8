"""Seeded, generated handwriting that needs no files."""

from writerid_bench.data.synthetic.words import VOCABULARY, write_word

__all__ = ["VOCABULARY", "write_word"]
