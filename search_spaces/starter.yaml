# `writerid-bench methods` lists every parameter, and `run --dry-run` shows what this would do.

# Generated handwriting, which needs no files. For real handwriting, use one of:
#   dataset: {format: iam, path: ~/data/iam, unit: lines}
#   dataset: {format: ahawp, path: ~/data/ahawp}
dataset: {format: synthetic}

# page, open_vocabulary, closed_vocabulary or random
protocol: {split: page}

# Each trial is also scored on warped test images.
test_warp: [{alpha: 0}, {alpha: 30, sigma: 5}, {alpha: 90, sigma: 5}, {alpha: 180, sigma: 5}]

methods:
  - method: style_svm
    name: lda+angles
    topics: {grid: [5, 10, 20]}
    C: {grid: [3, 30]}
  # A network takes minutes a trial on a CPU, and fetches its backbone's weights once.
  # - method: diffusion_encoder
  #   backbone: {grid: [mobilenetv2_100, resnet18]}
  #   warp: {grid: [{alpha: 0}, {alpha: 36, sigma: 7}]}
