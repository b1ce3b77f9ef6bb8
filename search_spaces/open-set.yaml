# IAM sentences, with half the writers held out as strangers. Each known writer has five pages,
# and without refit a model trains on three of them. `--set dataset.unit=lines` takes whole lines.
dataset: {format: iam, path: "${IAM}", unit: sentences, min_pages: 5, max_pages: 5}
protocol: {split: page, folds: 5, strangers: 0.5}
methods:
  - {method: style_svm, refit: false}
  - {method: texture, refit: false}
  - {method: probe, refit: false}
  - {method: fusion, refit: false}
