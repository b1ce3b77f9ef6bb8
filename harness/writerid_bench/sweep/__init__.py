"""Sweep files, their search spaces, and the plan of trials that they expand to."""
