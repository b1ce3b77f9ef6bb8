"""Decoding image files of every supported format into grey pixels."""
