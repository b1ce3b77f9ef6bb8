"""Handcrafted descriptors of one image."""
