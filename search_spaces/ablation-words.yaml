# What each part of the diffusion adds under a warp and other captures, with 20 labels a writer.
# The tuned network stands alone, and every entry takes equally many steps.
dataset: {format: iam, path: "${IAM}", unit: words, punctuation: false, min_pages: 5}
protocol: {split: page, folds: 5, shots: 20}
test_warp: [{alpha: 0}, {alpha: 90, sigma: 5}]
test_conditions: standard
seeds: [0, 1, 2]
methods:
  - &plain {method: diffusion_encoder, name: no-diffusion, frozen: [], diffusion_weight: 0}
  - {<<: *plain, name: noise, noise: 0.5}
  - &denoiser {method: diffusion_encoder, name: denoiser, frozen: []}
  - {<<: *denoiser, name: unlabelled, unlabelled: true}
  - {<<: *denoiser, name: generated, unlabelled: true, generated: 1, generated_noise: 1, generated_words: any}
