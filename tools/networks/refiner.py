"""The landmark refiner's examples, network and loss."""

from functools import cache

import cv2
import numpy as np
import torch
from torch import nn

from facequorum.vision import degrade
from facequorum.vision.geometry import CROP, FACE_CENTRE, MEAN_SHAPE, Similarity, alignment, mirror, warp
from facequorum.vision.refiner import OFFSET_UNIT, WINDOW, window

SIDE, EXAMPLES, BATCH = WINDOW, 1_600_000, 1024
FREE_AXES = {0: "count"}
# The ears, jaw and chin are vague, and alignment does not use them.
IMPORTANCE = torch.tensor([1.5] * 6 + [1] * 2 + [0.6] * 6 + [0.25] * 4 + [1] * 5 + [0.3])


def examples(album, rng):
    """Misaligned and degraded faces, among crops that hold no face. Each is a window and its target."""
    kind = rng.random()
    scene = album.turned(rng) if kind < 0.4 else album.real(rng)
    for _ in range(4):
        crop, points, facts = _clutter(album, scene, rng) if rng.random() < 0.18 else _face(scene, rng)
        if rng.random() < 0.15:
            crop = degrade.smear(crop, rng)
        if rng.random() < 0.3:
            crop = degrade.shrink(crop, rng, rng.uniform(14, 50))
        if rng.random() < 0.5:
            crop, points = crop[:, ::-1], mirror(points)
        yield window(crop), np.concatenate([facts, ((points - MEAN_SHAPE) / OFFSET_UNIT).view(float)])


def _jitter(spread, rng):
    factor = np.exp(spread * complex(rng.normal(0, 0.17), rng.normal(0, 0.26)))
    return Similarity(factor, FACE_CENTRE * (1 - factor) + spread * complex(*rng.normal(0, 8, 2)))


def _face(scene, rng):
    """The facts are: a face, its eyes covered, its mouth covered, its landmarks known."""
    if (sure := [to_crop for to_crop, is_sure in scene.others if is_sure]) and rng.random() < 0.3:
        return warp(scene.picture, sure[0].then(_jitter(0.3, rng))), MEAN_SHAPE, [1, 0, 0, 0]
    jitter, aligned = _jitter(rng.choice([0.15, 0.4, 1.0], p=[0.3, 0.35, 0.35]), rng), alignment(scene.landmarks)
    covered = rng.random(2) < 0.05
    changes = [
        change
        for change, chosen in [
            (degrade.cover_eyes, covered[0]),
            (degrade.cover_mouth, covered[1]),
            (degrade.relight, rng.random() < 0.2 and not scene.tight),
            (degrade.tighten, rng.random() < 0.15),
        ]
        if chosen
    ]
    points = aligned.then(jitter)(scene.landmarks)
    if not changes:
        return warp(scene.picture, aligned.then(jitter)), points, [1, 0, 0, 1]
    crop = warp(scene.picture, aligned)
    for change in changes:
        crop = change(crop, rng)
    return warp(crop, jitter), points, [1, *covered, 1]


def _clutter(album, scene, rng):
    return _no_face(album, scene, rng), MEAN_SHAPE, [0, 0, 0, 0]


def _no_face(album, scene, rng):
    """Noise, scenery, a face far from upright, a small part of one, or a place away from any."""
    kind, aligned = rng.random(), alignment(scene.landmarks)
    if kind < 0.04:
        side = rng.integers(3, CROP)
        return cv2.resize(rng.integers(0, 256, (side, side), np.uint8), (CROP, CROP), interpolation=cv2.INTER_CUBIC)
    if kind < 0.35:
        return cv2.resize(album.scenery(rng, int(rng.integers(30, CROP))), (CROP, CROP), interpolation=cv2.INTER_CUBIC)
    if kind < 0.43:
        turn = np.exp(1j * rng.uniform(1.8, 2 * np.pi - 1.8))
        return warp(scene.picture, aligned.then(Similarity(turn, FACE_CENTRE * (1 - turn))))
    faces = [aligned, *(other for other, _ in scene.others)]
    while True:
        centre = complex(*(rng.uniform(0.05, 0.95, 2) * scene.picture.shape[::-1]))
        to_crop = Similarity.around(centre, rng.uniform(14, 90), rng.uniform(0, 2 * np.pi) * (rng.random() < 0.6))
        if all(
            abs(to_crop.factor / face.factor) > 2.2 or abs(face.inverse().then(to_crop)(FACE_CENTRE) - FACE_CENTRE) > 55
            for face in faces
        ):
            return warp(scene.picture, to_crop)


def network(layer):
    widths = [(1, 16, 2), (16, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 1), (64, 96, 2), (96, 96, 1)]
    head = [nn.Flatten(), nn.Linear(16 * 96, 192), nn.ReLU(), nn.Linear(192, 4 + 2 * len(MEAN_SHAPE))]
    return nn.Sequential(*(part for shape in widths for part in layer(*shape)), *head)


@cache
def _importance(device):
    return (IMPORTANCE / IMPORTANCE.sum()).to(device)


def _errors(out, target):
    return (out[:, 4:] - target[:, 4:]).view(len(out), -1, 2).norm(dim=2) @ _importance(out.device)


def loss(out, target):
    error = _errors(out, target)
    expected_error = error.detach() * torch.exp(-out[:, 0]) + out[:, 0]
    facts = nn.functional.binary_cross_entropy_with_logits(out[:, 1:4], target[:, :3])
    return (target[:, 3] * (torch.log(error + 0.15) / 2 + 0.05 * expected_error)).mean() + facts


def report(out, target):
    error = OFFSET_UNIT * _errors(out, target)[target[:, 3] > 0].median()
    right = ((out[:, 1] > 0) == target[:, 0]).float().mean()
    return f"median error {error:.2f} crop pixels; face or not, {right:.1%} right"
