about: >-
  The words of all CVL writers, tested on pages that were not trained on. CVL's official evaluation
  leaves out writer 0431, whom this benchmark keeps.
source: https://zenodo.org/record/1492267 (cvl-database-1-1)
terms: CC BY-NC. Cite Kleber, Fiel, Diem and Sablatnig, ICDAR 2013.
dataset: {format: cvl, path: "${CVL}", unit: words}
protocol: {split: page, folds: 5}
# The number of images is a third party's count of release 1.1.
whole: {writers: 310, images: 99904}
published:
  - method: Residual Swin
    top1: 0.927
    source: quoted second-hand
    protocol: words; the split is unconfirmed. CVL's official evaluation leaves out writer 0431
