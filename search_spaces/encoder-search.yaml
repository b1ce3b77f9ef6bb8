# 64 encoders, cut to about 20 seconds a fit on one core. benchmarks/search.py compares it with the
# full grid.
dataset: {format: iam, path: "${IAM}", unit: words, punctuation: false, min_pages: 5, writers: 20}
protocol: {split: page, folds: 5, shots: 30}
search: {pruning: asha}
resources: {cpus_per_trial: 1}
methods:
  - method: diffusion_encoder
    normalise: false
    frozen: []
    diffusion_weight: 0
    epochs: 9
    backbone: {grid: [mobilenetv2_100, mobilenetv3_small_100]}
    pooling: {grid: [mean, correlation]}
    learning_rate: {grid: [3e-4, 1e-3, 3e-3, 1e-2]}
    batch_size: {grid: [16, 32]}
    scale: {grid: [0.5, 1]}
