"""The encoder as a plain timm and diffusers loop, on the first fold: encoder.py TABLE

TABLE is a CSV of word images, writers, texts and folds. It prints validation and test top-1.
"""

import json
import os
import sys

import cv2
import numpy as np
import pandas as pd
import timm
import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset

from benchmarks.speed.by_hand.features import warped

# A diffusers UNet and its scheduler, so that both sides pay for the same one.
from writerid_bench.methods.diffusion_encoder.diffusion import Denoiser, PixelSpace, tokens_of

BACKBONE, EPOCHS, BATCH, DENOISED, WARP = "mobilenetv2_100", 10, 32, 8, (36, 7)
HEIGHT, WIDTH = 64, 128
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Words(Dataset):
    def __init__(self, rows, augmented):
        self.images = [cv2.imread(file, cv2.IMREAD_GRAYSCALE) for file in rows["path"]]
        self.writers, self.augmented = rows["writer"].cat.codes.tolist(), augmented
        self.tokens = tokens_of(rows["text"].fillna("").tolist())

    def __len__(self):
        return len(self.images)

    def __getitem__(self, row):
        image, rng = self.images[row], np.random.default_rng(int(torch.randint(2**31, ())))
        if self.augmented and rng.random() < 0.5:
            image = warped(image, *WARP, rng)
        scale = min(HEIGHT / image.shape[0], WIDTH / image.shape[1])
        height, width = (max(1, round(side * scale)) for side in image.shape)
        ink = np.zeros((1, HEIGHT, WIDTH), np.float32)
        fitted = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        ink[0, :height, :width] = 1 - fitted / 255
        return ink, self.writers[row], self.tokens[row]


def loader(table, part, batch=BATCH):
    training = part == "train"
    return DataLoader(
        Words(table[table["fold_0"] == part], augmented=training),
        batch,
        shuffle=training,
        drop_last=training,
        num_workers=min(8, max(1, os.cpu_count() // 2)),
        persistent_workers=True,
        pin_memory=DEVICE == "cuda",
    )


def read_table(file):
    return pd.read_csv(file, dtype=str).astype({"writer": "category"})


def train_epoch(batches, loss_of, optimiser, schedule=None):
    for batch in batches:
        loss = loss_of(*(each.to(DEVICE, non_blocking=True) for each in batch))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if schedule:
            schedule.step()


def main(file):
    torch.manual_seed(0)
    table = read_table(file)
    train, validation, test = (loader(table, part) for part in ("train", "validation", "test"))
    writers = len(table["writer"].cat.categories)
    model = timm.create_model(BACKBONE, pretrained=True, in_chans=1, num_classes=writers)
    denoiser = Denoiser(PixelSpace.channels, 32, model.num_features)
    both = torch.nn.ModuleList([model, denoiser]).to(DEVICE, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(both.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, EPOCHS * len(train))

    def styles_of(ink):
        grey = ((0.55 - ink) / 0.225).contiguous(memory_format=torch.channels_last)
        return model.forward_head(model.forward_features(grey), pre_logits=True)

    def loss_of(ink, writers, tokens):
        styles, few = styles_of(ink), slice(DENOISED)
        denoising = denoiser.loss(PixelSpace().encode(ink[few]), styles[few], tokens[few], None)
        return cross_entropy(model.classifier(styles), writers, label_smoothing=0.1) + denoising

    @torch.no_grad()
    def top1(batches):
        both.eval()
        named = (model.classifier(styles_of(ink.to(DEVICE))).argmax(1) for ink, _, _ in batches)
        return np.mean(torch.cat(list(named)).cpu().numpy() == batches.dataset.writers)

    for epoch in range(EPOCHS):
        both.train()
        train_epoch(train, loss_of, optimiser, schedule)
        validated = top1(validation)
        print(f"epoch {epoch + 1}: validation {validated:.1%}", file=sys.stderr)
    print(json.dumps([validated, top1(test)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
