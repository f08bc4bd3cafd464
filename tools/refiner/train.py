"""Train the landmark refiner on the output of label.py. Needs torch and onnx beside facequorum.

python train.py labels.npz vision/facequorum/vision/refiner.onnx
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn

from facequorum.vision import degrade
from facequorum.vision.geometry import CROP, FACE_CENTRE, MEAN_SHAPE, Similarity, alignment, mirror, warp
from facequorum.vision.refiner import OFFSET_UNIT, WINDOW, window

BATCH = 128
# The ears, jaw and chin are vague, and alignment does not use them.
IMPORTANCE = torch.tensor([1.5] * 6 + [1] * 2 + [0.6] * 6 + [0.25] * 4 + [1] * 5 + [0.3])


class Examples(torch.utils.data.Dataset):
    """Endless misaligned and degraded faces, among crops that hold no face."""

    def __init__(self, labels, rows, length):
        self.pictures = [cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in labels["paths"][rows]]
        self.points = labels["points"][rows] @ np.array([1, 1j])
        self.aligned = [alignment(points) for points in self.points]
        self.tight, self.length = labels["tight"][rows], length

    def __len__(self):
        return self.length

    def __getitem__(self, seed):
        rng = np.random.default_rng(seed)
        row = rng.integers(len(self.pictures))
        if rng.random() < 0.16:
            crop, points, facts = self.clutter(row, rng), MEAN_SHAPE, [0, 0, 0]
        else:
            crop, points, facts = self.face(row, rng)
        if rng.random() < 0.2:
            crop = degrade.shrink(crop, rng)
        if rng.random() < 0.5:
            crop, points = crop[:, ::-1], mirror(points)
        offsets = ((points - MEAN_SHAPE) / OFFSET_UNIT).view(float)
        return window(crop)[None], np.concatenate([facts, offsets]).astype(np.float32)

    def face(self, row, rng):
        spread = rng.choice([0.15, 0.4, 1.0], p=[0.35, 0.3, 0.35])
        factor = np.exp(spread * complex(rng.normal(0, 0.17), rng.normal(0, 0.26)))
        jitter = Similarity(factor, FACE_CENTRE * (1 - factor) + spread * complex(*rng.normal(0, 8, 2)))
        covered = rng.random(2) < 0.05
        changes = [
            change
            for change, chosen in [
                (degrade.cover_eyes, covered[0]),
                (degrade.cover_mouth, covered[1]),
                (degrade.relight, rng.random() < 0.2 and not self.tight[row]),
                (degrade.tighten, rng.random() < 0.18),
            ]
            if chosen
        ]
        to_crop = self.aligned[row].then(jitter)
        if not changes:
            return warp(self.pictures[row], to_crop), to_crop(self.points[row]), [1, 0, 0]
        crop = warp(self.pictures[row], self.aligned[row])
        for change in changes:
            crop = change(crop, rng)
        return warp(crop, jitter), to_crop(self.points[row]), [1, *covered]

    def clutter(self, row, rng):
        """Noise, a small part of a picture, a place away from the face, or a face far from upright."""
        kind, picture = rng.random(), self.pictures[row]
        if kind < 0.08:
            side = rng.integers(3, CROP)
            return cv2.resize(rng.integers(0, 256, (side, side), np.uint8), (CROP, CROP), interpolation=cv2.INTER_CUBIC)
        if kind < 0.2:
            turn = np.exp(1j * rng.uniform(1.5, 2 * np.pi - 1.5))
            return warp(picture, self.aligned[row].then(Similarity(turn, FACE_CENTRE * (1 - turn))))
        while True:
            centre = complex(*(rng.uniform(0.05, 0.95, 2) * picture.shape[::-1]))
            to_crop = Similarity.around(centre, rng.uniform(14, 90), rng.uniform(0, 2 * np.pi) * (rng.random() < 0.6))
            ratio = abs(to_crop.factor / self.aligned[row].factor)
            if ratio > 2.2 or abs(to_crop(self.points[row].mean()) - FACE_CENTRE) > 55:
                return warp(picture, to_crop)


def network():
    layers, channels = [], 1
    for width, stride in [(16, 2), (32, 2), (32, 1), (64, 2), (64, 1), (96, 2)]:
        layers += [nn.Conv2d(channels, width, 3, stride, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
        channels = width
    head = [nn.Flatten(), nn.Linear(16 * channels, 160), nn.ReLU(), nn.Linear(160, 4 + 2 * len(MEAN_SHAPE))]
    return nn.Sequential(*layers, *head).to(memory_format=torch.channels_last)


def errors(out, target):
    distances = (out[:, 4:] - target[:, 3:]).view(len(out), -1, 2).norm(dim=2)
    return distances @ IMPORTANCE / IMPORTANCE.sum()


def loss(out, target):
    face, error = target[:, 0], errors(out, target)
    expected_error = error.detach() * torch.exp(-out[:, 0]) + out[:, 0]
    facts = nn.functional.binary_cross_entropy_with_logits(out[:, 1:4], target[:, :3])
    return (face * (torch.log(error + 0.15) / 2 + 0.05 * expected_error)).mean() + facts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, default=12000)
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    labels = np.load(args.labels)
    held_out = np.arange(len(labels["paths"])) < 200
    net = network()
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=args.steps, pct_start=0.1)
    examples = Examples(labels, ~held_out, args.steps * BATCH)
    for step, (windows, target) in enumerate(torch.utils.data.DataLoader(examples, BATCH, num_workers=1)):
        with torch.autocast("cpu", torch.bfloat16):
            hidden = net[:-1](windows.to(memory_format=torch.channels_last))
        value = loss(net[-1](hidden.float()), target)
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: loss {value.item():.3f}", flush=True)
    net.eval()
    windows, target = next(iter(torch.utils.data.DataLoader(Examples(labels, held_out, 2000), 2000)))
    with torch.no_grad():
        out = net(windows)
    face = target[:, 0] > 0
    print(f"held out: median error {OFFSET_UNIT * errors(out, target)[face].median():.2f} crop pixels")
    print(f"held out: face or not, {((out[:, 1] > 0) == face).float().mean():.1%} right")
    example = torch.zeros(2, 1, WINDOW, WINDOW)
    torch.onnx.export(net, (example,), args.output, input_names=["window"], opset_version=17, dynamo=False)


if __name__ == "__main__":
    main()
