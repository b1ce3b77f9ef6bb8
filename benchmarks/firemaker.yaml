about: Firemaker's pages, cut into words by He and Schomaker, under their split.
source: >-
  https://www.ai.rug.nl/~sheng/writeridataset.html
  (Firemaker-train-images.tar.gz, Firemaker-test-images.tar.gz)
terms: >-
  For research, with no commercial distribution (https://zenodo.org/record/1194612). Cite Bulacu,
  Schomaker and Vuurpijl, ICDAR 2003.
dataset: {format: firemaker, path: "${FIREMAKER}"}
protocol: {split: given}
whole: {writers: 250}
published:
  - method: FragNet-64
    top1: 0.690
    source: He and Schomaker, IEEE TIFS, 2020; quoted second-hand
    protocol: words, the authors' train and test folders
  - method: GR-RNN, horizontal
    top1: 0.769
    source: He and Schomaker, Pattern Recognition, 2021; quoted second-hand
    protocol: words, the authors' train and test folders
