# Ranks the methods on IAM sentences by their mean top-1 over other scanners, cameras and pens.
# Each is fitted once, on the pages as scanned.
dataset: {format: iam, path: "${IAM}", unit: sentences}
protocol: {split: page, folds: 4}
test_conditions: standard
methods:
  - method: style_svm
  - method: texture
  - method: probe
  - method: fusion
