"""Loading datasets: a reader for each format, image decoding and caching, and duplicate checks."""
