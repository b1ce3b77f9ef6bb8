about: >-
  ICFHR 2012's Arabic paragraphs under the contest's split. The six test paragraphs by writers
  outside the training set are strangers, who are right when nobody is named.
source: https://www.kaggle.com/c/awic2012/data (the images, and the test's writers as solution.csv)
terms: No licence is stated; see the contest's rules. Cite Hassaine and Al-Maadeed, ICFHR 2012.
dataset: {format: icfhr2012, path: "${ICFHR2012}"}
protocol: {split: given}
whole: {writers: 204, pages: 636, images: 636}
