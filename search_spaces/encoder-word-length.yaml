# The default encoder on IAM words. Figure 5 of Dey et al.'s supplement is `by_length` in
# `writerid-bench results --format json`, and `test/top1/by_length` in MLflow.
dataset: {format: iam, path: "${IAM}", unit: words, punctuation: false, min_pages: 5}
protocol: {split: page, folds: 5}
methods:
  - {method: diffusion_encoder, name: encoder}
