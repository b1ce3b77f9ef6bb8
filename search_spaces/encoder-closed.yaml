# The default encoder on other repetitions of the words that it trained on.
dataset: {format: ahawp, path: "${AHAWP}"}
protocol: {split: closed_vocabulary, folds: 5}
methods:
  - {method: diffusion_encoder, name: encoder}
