"""Train the network that finetune.py starts from, on the output of pack_faces.py. Needs torch, onnx and a GPU.

    python convnet.py faces.npz start.onnx

A few thousand people are too few to learn from, so new ones are made by morphing them. The network sees each one
turned and degraded. Half of its output learns what a teacher makes of the clear face, and half learns to tell which
views are of one person.
"""

import argparse
import multiprocessing
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, normalize

from facequorum.experts import Embedding
from facequorum.experts.methods.convnet import WINDOW, window
from facequorum.experts.methods.quantising import quantised
from facequorum.vision import degrade
from facequorum.vision.geometry import CROP, FACE_CENTRE, Similarity, alignment, mirror, warp
from facequorum.vision.head import Head, blend
from facequorum.vision.pose import Pose, pose_of

SIDE = 160
PLACING = Similarity(1, (SIDE - CROP) / 2 * (1 + 1j))
POSES = [Pose(yaw, pitch) for yaw in range(0, 81, 10) for pitch in (-30, -15, 0, 12, 24, 36, 50)]
VIEWS, PIECE, HALF = 4, 250, 128
_COARSE = (np.arange(20) + 1j * np.arange(20)[:, None]) * 8 + 3.5 + 3.5j
_PIXELS = np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE))).astype(np.float32)


class Studio:
    def __init__(self, packed):
        files = np.split(packed["files"], packed["ends"][:-1])
        self.pictures = [cv2.imdecode(file, cv2.IMREAD_COLOR_RGB) for file in files]
        self.points, self.people, self.tight = packed["points"], packed["people"], packed["tight"]
        self.yaws = np.array([pose_of(points).yaw for points in self.points])
        self.albums = [np.flatnonzero(self.people == person) for person in np.unique(self.people)]
        self.wide = [album for album in self.albums if not self.tight[album[0]]]
        self.head, self.teacher = Head(packed), Embedding(packed)

    def photo(self, album, rng):
        """Looking to the right, like every pose that is rendered."""
        row = rng.choice(album)
        if self.yaws[row] + rng.normal(0, 5) > 0:
            return self.pictures[row], self.points[row]
        return self.pictures[row][:, ::-1].copy(), mirror(self.points[row]) + SIDE - CROP

    def sitting(self, rng):
        """Views of one person, real or made up, and the teacher's opinion of them."""
        kind = rng.random()
        if kind < 0.02:  # real side light
            album = rng.choice([len(self.albums) - 1 - i for i in range(len(self.albums) - len(self.wide) or 1)])
            photos = [self.photo(self.albums[album], rng) for _ in range(VIEWS)]
            clearest = max(
                (self.photo(self.albums[album], rng) for _ in range(6)),
                key=lambda p: np.quantile(p[0][50:130, 50:110], 0.2),
            )
            return [spoil(crop_of(*photo), rng, 0.2) for photo in photos], self.teacher.embed(crop_of(*clearest))
        albums = [
            self.wide[index] for index in rng.integers(len(self.wide), size=1 if kind < 0.15 else rng.integers(2, 4))
        ]
        if rng.random() < 0.65:  # people with several photos show what changes between days
            albums[0] = max((self.wide[index] for index in rng.integers(len(self.wide), size=5)), key=len)
        masks, bend = recipe(rng, len(albums) - 1, bent=kind > 0.05)
        faces = [morph([self.photo(album, rng) for album in albums], masks, bend) for _ in range(2)]
        opinions = [self.teacher.embed(crop_of(*face)) for face in faces]
        views = [spoil(crop_of(*face), rng, 0.3) for face in faces]
        views += [spoil(self.turn(*face, rng), rng, 0.6) for face in faces]
        return views, (opinions[0] + opinions[1]) / 2

    def turn(self, picture, points, rng):
        bust = self.head.fit(picture, points, rng.normal(0, 0.5, self.head.modes))
        seen = self.head.render(bust._replace(hair=bust.hair * rng.uniform(0.5, 1.1)), POSES[rng.integers(len(POSES))])
        other = self.pictures[rng.choice(self.wide[rng.integers(len(self.wide))])]
        ground = cv2.resize(
            np.rot90(other, rng.integers(4))[: rng.integers(8, 40), : rng.integers(20, SIDE)], (CROP, CROP)
        )
        return blend(ground, seen.pixels, seen.cover)


def _smooth(rng, cells, size):
    return cv2.resize(
        rng.normal(0, size, (cells, cells)).astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC
    )


def recipe(rng, donors, bent):
    """Where a morphed face takes after each donor, and how its shape is bent. Both are symmetric."""
    masks = [_smooth(rng, rng.integers(2, 7), rng.uniform(0.2, 1.2)) + rng.uniform(0.15, 0.55) for _ in range(donors)]
    bend = np.dstack([_smooth(rng, 6, 1.5), _smooth(rng, 6, 1.5)]) * bent
    masks = [((mask + mask[:, ::-1]) / 2).clip(0, 1) for mask in masks]
    return masks, (bend + bend[:, ::-1] * np.float32([-1, 1])) / 1.4


def morph(photos, masks, bend):
    shares = [0.5 * mask[50:130, 50:110].mean() for mask in masks]
    target = photos[0][1] + sum(
        share * (points - photos[0][1]) for share, (_, points) in zip(shares, photos[1:], strict=True)
    )
    near = np.exp(-(np.abs(_COARSE[..., None] - target) ** 2) / 28**2)
    inverse = np.linalg.inv(np.exp(-(np.abs(target[:, None] - target) ** 2) / 28**2) + 0.03 * np.eye(len(target)))
    mixed = None
    for (picture, points), mask in zip(photos, [None, *masks], strict=True):
        offsets = (near @ (inverse @ (points - target))).astype(np.complex64)[..., None].view(np.float32)
        places = _PIXELS + bend + cv2.resize(offsets, (SIDE, SIDE))
        bent = cv2.remap(picture, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        mixed = bent if mixed is None else blend(mixed, bent, mask)
    x, y = (part.round().astype(int).clip(0, SIDE - 1) for part in (target.real, target.imag))
    return mixed, target - bend[y, x] @ np.array([1, 1j])


def crop_of(picture, points):
    return warp(picture, alignment(points))


def spoil(crop, rng, hardship):
    factor = np.exp(hardship * complex(rng.normal(0, 0.09), rng.normal(0, 0.09)))
    crop = warp(crop, Similarity(factor, FACE_CENTRE * (1 - factor) + hardship * complex(*rng.normal(0, 3.5, 2))))
    chances = {degrade.cover_eyes: 0.03, degrade.cover_mouth: 0.03, degrade.relight: 0.22, degrade.tighten: 0.1}
    for change, chance in (chances | {degrade.smear: hardship / 3}).items():
        crop = change(crop, rng) if rng.random() < chance else crop
    return window(degrade.shrink(crop, rng, np.exp(rng.uniform(2.8, 4))) if rng.random() < hardship else crop)


def _piece(seed):
    rng = np.random.default_rng(seed)
    return [np.array(part) for part in zip(*(_studio.sitting(rng) for _ in range(PIECE)), strict=True)]


def _start(packed):
    global _studio
    cv2.setNumThreads(1)
    _studio = Studio(packed)


def recolour(pixels):
    """Another camera's exposure, white balance and saturation, down to none, and a mirror."""

    def draw(channels=1):
        return torch.randn(len(pixels), channels, 1, 1, device=pixels.device)

    pixels = (pixels / 255 * torch.exp(0.06 * draw(3) + 0.2 * draw())).clamp(1e-3, 1) ** torch.exp(0.2 * draw())
    grey = pixels.mean(1, keepdim=True)
    pixels = grey + (pixels - grey) * torch.exp(0.3 * draw()) * (draw() < 1) + 0.04 * draw().clamp(min=0)
    return 255 * torch.where(draw() > 0, pixels, pixels.flip(3)).clamp(0, 1)


def _layer(inputs, outputs, stride=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs))


class Stage(nn.Module):
    def __init__(self, inputs, width):
        super().__init__()
        self.down, self.first, self.second = _layer(inputs, width, 2), _layer(width, width), _layer(width, width)

    def forward(self, x):
        x = self.down(x).relu()
        return (x + self.second(self.first(x).relu())).relu()


class Network(nn.Module):
    def __init__(self, width):
        super().__init__()
        stages = Stage(32, width), Stage(width, 2 * width), Stage(2 * width, 3 * width)
        top = nn.Flatten(), nn.Dropout(0.1), nn.Linear(16 * 3 * width, 2 * HALF), nn.BatchNorm1d(2 * HALF)
        self.layers = nn.Sequential(_layer(3, 32, 2), nn.ReLU(), *stages, *top)

    def forward(self, pixels):
        return self.layers(pixels / 64 - 2)


def loss(out, opinions):
    taught, own = (normalize(half, dim=2) for half in out.float().view(len(opinions), VIEWS, -1).split(HALF, 2))
    same = torch.arange(len(opinions), device=out.device)
    imitation = (1 - (taught * opinions[:, None]).sum(2)).mean()
    pairs = sum(cross_entropy(14 * own[:, a] @ own[:, b].T, same) for a, b in [(0, 3), (1, 2), (2, 3), (3, 0), (2, 1)])
    return imitation + 0.1 / np.log(len(opinions)) * pairs, imitation


def export(net, views, path):
    """Write the network in 8-bit integers, with ranges that are measured on these sittings."""
    net.eval().to("cpu", memory_format=torch.contiguous_format)
    names = {"input_names": ["pixels"], "dynamic_axes": {"pixels": {0: "count"}}}
    torch.onnx.export(net, (torch.zeros(1, 3, WINDOW, WINDOW),), path, opset_version=17, dynamo=False, **names)
    examples = views.permute(0, 1, 4, 2, 3).float().cpu().numpy()
    path.write_bytes(quantised(path.read_bytes(), [{"pixels": each} for each in examples]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faces", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--people", type=int, default=140_000)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--batch", type=int, default=768)
    parser.add_argument("--width", type=int, default=64)
    args = parser.parse_args()
    with multiprocessing.get_context("fork").Pool(initializer=_start, initargs=(dict(np.load(args.faces)),)) as pool:
        pieces = pool.map(_piece, range(args.people // PIECE), 1)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    views, opinions = (torch.cat([torch.tensor(a).to(device) for a in part]) for part in zip(*pieces, strict=True))
    opinions = normalize(opinions - opinions.mean(0))

    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    net = Network(args.width).to(device, memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=args.steps, pct_start=0.1)
    for step in range(args.steps):
        rows = torch.randint(len(views), (args.batch,), device=device)
        with torch.autocast(device, torch.bfloat16):
            out = net(recolour(views[rows].flatten(0, 1).permute(0, 3, 1, 2)))
        value, imitation = loss(out, opinions[rows])
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        schedule.step()
        if step % 1000 == 0:
            print(f"step {step}: loss {value.item():.3f}, of which imitation {imitation.item():.3f}", flush=True)
    export(net, views[:40], args.output)


if __name__ == "__main__":
    main()
