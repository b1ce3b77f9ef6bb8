# FragNet and GR-RNN cut down to a minute or two of one core. Far below the papers' training.
dataset: {format: iam, path: "${IAM}", unit: words, punctuation: false, min_pages: 5}
protocol: {split: page, folds: 5}
methods:
  - method: fragnet
    name: fragnet-small
    channels: 8
    height: 32
    width: 64
    fragment: 32
    stride: 32
    epochs: 5
    batch_size: 16
    learning_rate: 2e-3
    precision: bfloat16
  - method: gr_rnn
    name: gr_rnn-small
    channels: 16
    height: 32
    width: 64
    epochs: 8
    learning_rate: 2e-3
    precision: bfloat16
resources: {cpus_per_trial: 1}
