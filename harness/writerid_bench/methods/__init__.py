"""The method interface and the built-in methods."""
