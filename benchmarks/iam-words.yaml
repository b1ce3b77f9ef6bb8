about: >-
  IAM's words, tested on forms that were not trained on. The 356 writers who have a single form are
  only enrolled, so the published figures are not of this protocol.
source: https://fki.tic.heia-fr.ch/databases/iam-handwriting-database (ascii.tgz, words.tgz)
terms: Non-commercial research only, after registration. Cite Marti and Bunke, IJDAR 5, 2002.
dataset: {format: iam, path: "${IAM}", unit: words}
protocol: {split: page, folds: 2}
# Of the 115,320 files, a01-117-05-02 and r06-022-03-05 are reported to be unreadable.
whole: {writers: 657, pages: 1539, images: 115318}
published:
  - method: diffusion encoder
    top1: 0.8191
    source: Dey et al., WACV 2026, supplement, section 2
    protocol: words; the supplement does not state the split
  - method: diffusion encoder, fine-tuned from V1-TD
    top1: 0.8455
    source: Dey et al., WACV 2026, supplement, section 2
    protocol: words; the supplement does not state the split
  - method: Residual Swin
    top1: 0.907
    source: quoted second-hand
    protocol: words; the split is unconfirmed
