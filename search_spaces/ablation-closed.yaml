# What hinge features and diffusion each add on known words, with two repetitions of each.
dataset: {format: ahawp, path: "${AHAWP}"}
protocol: {split: closed_vocabulary, folds: 5, shots: 20}
seeds: [0, 1, 2]
methods:
  - &plain {method: diffusion_encoder, normalise: false, name: hinge, epochs: 12, diffusion_weight: 0}
  - {<<: *plain, name: backbone, handcrafted: []}
  - {<<: *plain, name: same-image, diffusion_weight: 30, style_from: same_image}
  - {<<: *plain, name: other-word, diffusion_weight: 30, style_from: other_word}
  - {<<: *plain, name: generated, diffusion_weight: 30, generated: 0.5}
