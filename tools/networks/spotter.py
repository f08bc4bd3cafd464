"""The spotter's examples, network and loss."""

import cv2
import numpy as np
import torch
from torch import nn

from facequorum.vision import degrade
from facequorum.vision.geometry import CROP, FACE_CENTRE, FACE_WIDTH, MEAN_SHAPE, Similarity, alignment, warp
from facequorum.vision.head import blend
from facequorum.vision.spotter import STRIDE, USUAL_WIDTH, WIDTHS, cell_centres, lifted

SIDE, EXAMPLES, BATCH = CROP, 360_000, 256
FREE_AXES = {2: "height", 3: "width"}
_CENTRES = cell_centres(SIDE // STRIDE, SIDE // STRIDE)


def examples(album, rng):
    """A patch, and for each cell: whether it has a face, whether it counts, and that face's place, size and roll."""
    scene = album.turned(rng) if rng.random() < 0.45 else album.real(rng)
    if (sure := [to_crop for to_crop, is_sure in scene.others if is_sure]) and rng.random() < 0.5:
        others = [(alignment(scene.landmarks), True), *scene.others]  # bystanders are often really in profile
        scene = scene._replace(landmarks=sure[0].inverse()(MEAN_SHAPE), others=others)
    for _ in range(3):
        picture, faces = _patch(album, scene, rng)
        for change, chance in [(degrade.relight, 0.15), (degrade.smear, 0.12)]:
            picture = change(picture, rng) if rng.random() < chance else picture
        if rng.random() < 0.4:
            picture = degrade.shrink(picture, rng, rng.uniform(45, 84))
        low, high = rng.uniform(0, 0.3) ** 2, rng.uniform(0.4, 1.3)
        curve = (255 * (low + high * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.3)))).clip(0, 255)
        picture, target = cv2.LUT(picture, curve.astype(np.uint8)), _target(faces)
        if rng.random() < 0.5:
            picture, target = picture[:, ::-1], target[:, :, ::-1] * np.reshape([1, 1, -1, 1, 1, -1], (6, 1, 1))
        yield lifted(picture), target


def _patch(album, scene, rng):
    """The edge of a pasted picture must not give a face away, so scenery is pasted too."""
    picture, faces = album.scenery(rng, SIDE), []
    for is_face in [False] * rng.integers(3) + [True] * (rng.random() < 0.87):
        width = np.exp(rng.uniform(*np.log([15, 50] if rng.random() < 0.8 else [50, 220])))
        centre = complex(*rng.uniform(0.08, 0.92, 2)) * SIDE
        in_patch = Similarity.around(centre, width, rng.normal(0, 0.2 if rng.random() < 0.6 else 0.45))
        to_patch = alignment(scene.landmarks).then(in_patch.inverse())
        middle = centre + width * complex(rng.normal(0, 0.15), rng.normal(0.1, 0.2))
        outline = ((middle.real, middle.imag), (width * rng.uniform([1.7, 2.1], 4)).tolist(), 0)
        inside = cv2.ellipse(np.zeros((SIDE, SIDE), np.float32), outline, 1, -1)
        pasted = warp(scene.picture, to_patch, SIDE) if is_face else album.scenery(rng, SIDE)
        picture = blend(picture, pasted, cv2.blur(inside, (int(rng.integers(1, 8)),) * 2))
        if is_face:
            faces = [*((to_patch.inverse().then(other), False) for other, _ in scene.others), (in_patch, True)]
    return picture, faces


def _target(faces):
    target = np.zeros((6, *_CENTRES.shape))
    target[1] = 1
    for to_crop, sure in faces:
        width, offset = FACE_WIDTH / abs(to_crop.factor), to_crop.inverse()(FACE_CENTRE) - _CENTRES
        if width < 1.5 * WIDTHS[1]:
            target[1, np.abs(offset) < max(0.4 * width, 1.3 * STRIDE)] = 0
        if sure and WIDTHS[0] <= width <= WIDTHS[1]:
            near, size = np.abs(offset) < 0.8 * STRIDE, np.log(FACE_WIDTH / USUAL_WIDTH / to_crop.factor)
            for channel, value in enumerate([1, 1, offset.real / STRIDE, offset.imag / STRIDE, size.real, size.imag]):
                target[channel] = np.where(near, value, target[channel])
    return target


def network(layer):
    widths = [(1, 16, 2), (16, 16, 2), (16, 32, 2), (32, 32, 1), (32, 32, 1), (32, 32, 1)]
    head = [nn.Conv2d(32, 64, 1), nn.ReLU(), nn.Conv2d(64, 5, 1)]
    nn.init.constant_(head[-1].bias[:1], -4)
    return nn.Sequential(*(part for shape in widths for part in layer(*shape)), *head)


def loss(out, target):
    """Focal, since nearly every cell is plainly empty."""
    face, counts = target[:, 0], target[:, 1]
    surprise = nn.functional.binary_cross_entropy_with_logits(out[:, 0], face, reduction="none")
    focal = counts * surprise * (1 - torch.exp(-surprise) + 1e-4) * (2 - face)
    return (focal.sum() + (face[:, None] * (out[:, 1:] - target[:, 2:]).abs()).sum()) / (face.sum() + 1)


def report(out, target):
    has_face = target[:, 0].amax((1, 2)) > 0
    found = torch.where(target[:, 0] > 0, out[:, 0], -99).amax((1, 2))[has_face]
    false = torch.where((target[:, 0] == 0) & (target[:, 1] > 0), out[:, 0], -99).amax((1, 2))
    return "; ".join(
        f"over {bar}: {(found > bar).float().mean():.1%} found, {(false > bar).float().mean():.1%} with a false face"
        for bar in (-2, -1, 0, 1)
    )
