"""Image processing: binarisation, contours, tiling, elastic warps and near-copy matching."""
