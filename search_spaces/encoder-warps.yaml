# Table 1 of Dey et al.'s supplement, with two stronger warps. The supplement does not say whether
# it also trained on warped images, so both are here.
dataset: {format: ahawp, path: "${AHAWP}"}
protocol: {split: closed_vocabulary, folds: 5}
test_warp: [{alpha: 0}, {alpha: 30, sigma: 5}, {alpha: 36, sigma: 7}, {alpha: 90, sigma: 5}, {alpha: 180, sigma: 5}]
methods:
  - {method: diffusion_encoder, name: trained clean}
  - {method: diffusion_encoder, name: trained with 30/5, warp: {alpha: 30, sigma: 5}}
