about: >-
  The pages of `wills`, less all that lies outside the text lines of their ALTO files. Is the
  nearest other page of the same will?
source: https://github.com/HTR-United/CREMMA-AN-TestamentsDePoilus
terms: CC BY 4.0. Cite Chagué, Clérice, Mazoue and Van Kote, CREMMA-AN Testaments de Poilus.
dataset: {format: wills, path: "${WILLS}"}
protocol: {split: writer, folds: 2}
whole: {}
