# The field's reference methods at their published sizes. The two networks want a GPU.
dataset: {format: iam, path: "${IAM}", unit: words, punctuation: false, min_pages: 5}
protocol: {split: page, folds: 5}
methods:
  - method: fragnet
  - method: gr_rnn
  - method: vlad
