about: >-
  CERUG's English page, cut into words by He and Schomaker, under their split. 03-01 and 03-02
  are two parts of that one page, so pen and paper are shared.
source: >-
  https://www.ai.rug.nl/~sheng/writeridataset.html
  (CERUG-EN-train-images.tar.gz, CERUG-EN-test-images.tar.gz)
terms: Unconfirmed; ask its authors. Cite He and Schomaker, IEEE TIFS, 2020.
dataset: {format: cerug, path: "${CERUG}"}
protocol: {split: given}
whole: {writers: 105}
published:
  - method: diffusion encoder
    top1: 0.7158
    source: Dey et al., WACV 2026, supplement, section 2
    protocol: words; the supplement does not state the split
  - method: diffusion encoder, fine-tuned from V1-TD
    top1: 0.7564
    source: Dey et al., WACV 2026, supplement, section 2
    protocol: words; the supplement does not state the split
  - method: FragNet-64
    top1: 0.775
    source: He and Schomaker, IEEE TIFS, 2020; quoted second-hand
    protocol: words, the authors' train and test folders
  - method: GR-RNN, horizontal
    top1: 0.832
    source: He and Schomaker, Pattern Recognition, 2021; quoted second-hand
    protocol: words, the authors' train and test folders
