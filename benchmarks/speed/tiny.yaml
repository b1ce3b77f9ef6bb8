# Six trials on 144 words, so that nearly all of the time goes to starting and stopping.
name: tiny
dataset: {format: synthetic, writers: 6, pages: 3, words: 8}
methods:
  - method: style_svm
    C: {grid: [3, 30]}
