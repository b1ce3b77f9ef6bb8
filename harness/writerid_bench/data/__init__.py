"""Samples, their readers and their decoded images."""
