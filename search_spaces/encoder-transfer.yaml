# Table 2 of Dey et al.'s supplement: IAM words from ImageNet weights, and from a model of another
# closed-vocabulary set. Run both with: writerid-bench run encoder-closed encoder-transfer
dataset: {format: iam, path: "${IAM}", unit: words, punctuation: false, min_pages: 5}
protocol: {split: page, folds: 5}
methods:
  - {method: diffusion_encoder, name: from ImageNet}
  - {method: diffusion_encoder, name: from AHAWP, init_from: encoder-closed/encoder}
