# What each part of the diffusion adds when a writer has not written every word of the vocabulary.
# The tuned network stands alone, and every entry takes equally many steps.
dataset: {format: ahawp, path: "${AHAWP}"}
protocol: {split: closed_vocabulary, folds: 5, shots: 5}
seeds: [0, 1, 2]
methods:
  - &plain {method: diffusion_encoder, name: no-diffusion, frozen: [], diffusion_weight: 0}
  - {<<: *plain, name: noise, noise: 0.5}
  - &denoiser {method: diffusion_encoder, name: denoiser, frozen: []}
  - {<<: *denoiser, name: generated, generated: 1, generated_noise: 1, generated_words: any}
