# The seven rows of Table 1 in Bhardwaj et al. The paper does not say that it keeps pages apart.
dataset: {format: iam, path: "${IAM}", unit: lines}
protocol: {split: random, folds: 4}
methods:
  - {method: style_svm, name: angles, styles: none}
  - {method: style_svm, name: kmeans, styles: kmeans, with_features: false}
  - {method: style_svm, name: hierarchical, styles: hierarchical, with_features: false}
  - {method: style_svm, name: lda, styles: lda, with_features: false}
  - {method: style_svm, name: kmeans+angles, styles: kmeans}
  - {method: style_svm, name: hierarchical+angles, styles: hierarchical}
  - {method: style_svm, name: lda+angles, styles: lda}
