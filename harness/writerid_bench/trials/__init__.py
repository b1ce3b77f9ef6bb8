"""One trial: its keys, its stages, fitting a method and ranking the test samples."""
