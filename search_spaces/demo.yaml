# Both method families on synthetic handwriting, sweeping warp, topic count and backbone.
# It is sized for about three minutes on two cores, so its networks are shallow and train briefly,
# and it keeps only the cheapest frozen part.
name: demo
dataset: {format: synthetic, writers: 12, pages: 4, words: 16}
protocol: {split: page, folds: 2}
test_warp: [{alpha: 0}, {alpha: 30, sigma: 5}, {alpha: 90, sigma: 5}, {alpha: 180, sigma: 5}]
methods:
  - method: style_svm
    name: lda+svm
    topics: {grid: [5, 10, 20]}
    warp: {grid: [{alpha: 0}, {alpha: 36, sigma: 7}]}
  - method: diffusion_encoder
    name: encoder
    backbone: {grid: [mobilenetv2_100, mobilenetv3_small_100]}
    warp: {grid: [{alpha: 0}, {alpha: 36, sigma: 7}]}
    stages: [0, 1, 2]
    frozen: [texture]
    copies: 0
    epochs: 3
