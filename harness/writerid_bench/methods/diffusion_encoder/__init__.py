"""A style encoder trained jointly with a denoiser, after Dey et al."""
