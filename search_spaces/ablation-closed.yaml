# What hinge features and diffusion each add on known words, with two repetitions of each.
dataset: {format: ahawp, path: "${AHAWP}"}
protocol: {split: closed_vocabulary, folds: 5, shots: 20}
seeds: [0, 1, 2]
methods:
  - {method: diffusion_encoder, name: backbone, diffusion_weight: 0, handcrafted: []}
  - {method: diffusion_encoder, name: hinge, diffusion_weight: 0}
  - {method: diffusion_encoder, name: same-image, diffusion_weight: 30, style_from: same_image}
  - {method: diffusion_encoder, name: other-word, diffusion_weight: 30, style_from: other_word}
  - {method: diffusion_encoder, name: generated, diffusion_weight: 30, generated: 0.5}
