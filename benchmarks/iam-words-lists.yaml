about: IAM's words under He and Schomaker's lists, which go in IAM's folder.
source: >-
  https://fki.tic.heia-fr.ch/databases/iam-handwriting-database (ascii.tgz, words.tgz) and
  https://www.ai.rug.nl/~sheng/writeridataset.html (IAM-train-list.txt, IAM-test-list.txt)
terms: Non-commercial research only, after registration. Cite Marti and Bunke, IJDAR 5, 2002.
dataset: {format: iam, path: "${IAM}", unit: words}
protocol: {split: given}
whole: {writers: 657, pages: 1539, images: 115318}
published:
  - method: FragNet-64
    top1: 0.851
    source: He and Schomaker, IEEE TIFS, 2020; quoted second-hand
    protocol: words, the authors' train and test lists
  - method: GR-RNN, horizontal
    top1: 0.861
    source: He and Schomaker, Pattern Recognition, 2021; quoted second-hand
    protocol: words, the authors' train and test lists
