# Both families on real words, over topic count, backbone and training warp.
dataset: {format: ahawp, path: "${AHAWP}"}
protocol: {split: closed_vocabulary, folds: 5}
test_warp: [{alpha: 0}, {alpha: 30, sigma: 5}, {alpha: 36, sigma: 7}, {alpha: 90, sigma: 5}, {alpha: 180, sigma: 5}]
methods:
  - method: style_svm
    topics: {grid: [10, 20]}
  - method: diffusion_encoder
    backbone: {grid: [mobilenetv2_100, resnet18]}
    warp: {grid: [{alpha: 0}, {alpha: 36, sigma: 7}]}
