about: >-
  Whole pages of French soldiers' wills, as scanned, with their stamps, folds and notes. Is the
  nearest other page of the same will?
source: https://github.com/HTR-United/CREMMA-AN-TestamentsDePoilus
terms: CC BY 4.0. Cite Chagué, Clérice, Mazoue and Van Kote, CREMMA-AN Testaments de Poilus.
dataset: {format: wills, path: "${WILLS}", outlines: false}
protocol: {split: writer, folds: 2}
whole: {}
