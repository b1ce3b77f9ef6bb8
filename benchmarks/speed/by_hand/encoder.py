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
from torch.nn.functional import cross_entropy, mse_loss
from torch.utils.data import DataLoader, Dataset

from benchmarks.speed.by_hand.features import warped

# A decoder and a diffusers scheduler, so that both sides pay for the same ones.
from writerid_bench.methods.diffusion_encoder.denoiser import Decoder, Noising, standardised

BACKBONE, EPOCHS, BATCH, DENOISED, WARP = "resnet18", 10, 32, 16, (36, 7)
HEIGHT, WIDTH = 64, 128
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Words(Dataset):
    def __init__(self, rows, augmented):
        self.images = [cv2.imread(file, cv2.IMREAD_GRAYSCALE) for file in rows["path"]]
        self.writers, self.augmented = rows["writer"].cat.codes.tolist(), augmented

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
        return ink, self.writers[row]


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
    denoiser = Decoder([stage["num_chs"] for stage in model.feature_info], 32, model.num_features)
    noising = Noising(0.5, (1, HEIGHT, WIDTH), torch.device(DEVICE))
    both = torch.nn.ModuleList([model, denoiser]).to(DEVICE, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(both.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, EPOCHS * len(train))

    def grey_of(ink):
        return ((0.55 - ink) / 0.225).contiguous(memory_format=torch.channels_last)

    def loss_of(ink, writers):
        (levels, noise), few = noising.draw(DENOISED), slice(DENOISED)
        last, maps = model.forward_intermediates(
            grey_of(noising.applied_to_first(ink, levels, noise))
        )
        styles, maps = model.forward_head(last, True), [m[few].permute(0, 2, 3, 1) for m in maps]
        error = mse_loss(denoiser(maps, levels, styles[few], ink.shape[2:]), standardised(ink[few]))
        return cross_entropy(model.get_classifier()(styles), writers, label_smoothing=0.1) + error

    @torch.no_grad()
    def top1(batches):
        both.eval()
        named = (model(grey_of(ink.to(DEVICE))).argmax(1) for ink, _ in batches)
        return np.mean(torch.cat(list(named)).cpu().numpy() == batches.dataset.writers)

    for epoch in range(EPOCHS):
        both.train()
        train_epoch(train, loss_of, optimiser, schedule)
        validated = top1(validation)
        print(f"epoch {epoch + 1}: validation {validated:.1%}", file=sys.stderr)
    print(json.dumps([validated, top1(test)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
