# The closed-form methods on IAM words, with pages apart.
# `--set dataset.binarise=true` takes the grey of the ink and paper away.
dataset: {format: iam, path: "${IAM}", unit: words, punctuation: false, min_pages: 5}
protocol: {split: page, folds: 5}
methods:
  - method: texture
  - method: probe
  - method: fusion
