"""What the neural methods share: backbones, pooling, the trainer and pretrained weights."""
