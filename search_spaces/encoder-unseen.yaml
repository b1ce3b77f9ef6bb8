# The default encoder on each writer's other page, which holds other words.
dataset: {format: ahawp, path: "${AHAWP}"}
protocol: {split: page, folds: 2}
methods:
  - {method: diffusion_encoder, normalise: false, name: encoder}
