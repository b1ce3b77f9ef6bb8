# The default encoder on each writer's other page, which holds other words. Beside it are its
# frozen parts alone, and the same encoder without diffusion.
dataset: {format: ahawp, path: "${AHAWP}"}
protocol: {split: page, folds: 2}
methods:
  - {method: diffusion_encoder, name: encoder}
  - {method: fusion}
  - {method: diffusion_encoder, name: no-diffusion, diffusion_weight: 0}
