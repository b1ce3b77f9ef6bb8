# What each part of the diffusion adds on unseen words, with 20 labels a writer.
# The tuned network stands alone, and every entry takes equally many steps.
dataset: {format: ahawp, path: "${AHAWP}"}
protocol: {split: page, folds: 2, shots: 20}
seeds: [0, 1, 2]
methods:
  - &plain {method: diffusion_encoder, name: no-diffusion, frozen: [], diffusion_weight: 0}
  - {<<: *plain, name: noise, noise: 0.5}
  - &denoiser {method: diffusion_encoder, name: denoiser, frozen: []}
  - {<<: *denoiser, name: unlabelled, unlabelled: true}
  - {<<: *denoiser, name: generated, unlabelled: true, generated: 1, generated_noise: 1, generated_words: any}
