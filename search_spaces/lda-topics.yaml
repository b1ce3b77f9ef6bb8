# How many LDA styles, and how the winner stands up to warped test images.
dataset: {format: iam, path: "${IAM}", unit: lines}
protocol: {split: page, folds: 4}
test_warp: [{alpha: 0}, {alpha: 30, sigma: 5}, {alpha: 36, sigma: 7}, {alpha: 90, sigma: 5}, {alpha: 180, sigma: 5}]
methods:
  - method: style_svm
    topics: {grid: [5, 10, 20, 40]}
    C: {grid: [1, 3, 10, 30]}
