"""What cameras do to a face, imitated on aligned crops, grey or colour, for training and for tests."""

import cv2
import numpy as np

from .geometry import CROP, FACE_WIDTH, Array

_Y, _X = (np.mgrid[:CROP, :CROP].astype(np.float32) - CROP / 2) / (CROP / 2)


def shrink(crop: Array, rng: np.random.Generator, size: float | None = None) -> Array:
    """A face `size` pixels wide, by default 20 to 55, and compressed."""
    side = round(size * CROP / FACE_WIDTH) if size else int(rng.integers(30, 84))
    small = cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA)
    packed = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 96))])[1]
    unpacked = np.asarray(cv2.imdecode(packed, cv2.IMREAD_UNCHANGED))
    return cv2.resize(unpacked, (CROP, CROP), interpolation=cv2.INTER_CUBIC)


def defocus(crop: Array, rng: np.random.Generator) -> Array:
    """A lens that is out of focus, or smudged."""
    return cv2.GaussianBlur(crop, (0, 0), rng.uniform(1.2, 4.5))


def smear(crop: Array, rng: np.random.Generator) -> Array:
    """A face that moved during the exposure, on a noisy sensor."""
    reach = rng.uniform(0.5, 4) * np.exp(1j * rng.normal(0, 0.7))
    ends = [(round(4 + sign * reach.real), round(4 + sign * reach.imag)) for sign in (1, -1)]
    streak = cv2.line(np.zeros((9, 9), np.float32), ends[0], ends[1], (1,))
    moved = cv2.filter2D(crop, cv2.CV_32F, streak / streak.sum())
    noise = cv2.resize(rng.standard_normal((CROP // 2, CROP // 2), np.float32), (CROP, CROP)) * rng.uniform(0, 7)
    return np.ascontiguousarray((moved.T + noise).T.clip(0, 255), np.uint8)


def relight(crop: Array, rng: np.random.Generator) -> Array:
    """Light from one side, a shadow on the other, and the sensor's noise in it."""
    angle = rng.choice([0, np.pi]) + rng.normal(0, 0.5)
    across = _X * np.cos(angle) + _Y * np.sin(angle) + rng.normal(0, 0.12) + rng.normal(0, 0.15) * _Y**2
    shadow = rng.uniform(0.05, 0.6)
    light = (shadow + (1 - shadow) / (1 + np.exp(across * rng.uniform(3, 14)))) * rng.uniform(0.5, 1.5)
    noise = rng.standard_normal((CROP, CROP), np.float32) * rng.uniform(0, 2)
    lit = 255 * (crop.T / np.float32(255)) ** rng.uniform(0.8, 1.5) * light.T + noise
    return np.ascontiguousarray(lit.T.clip(0, 255), np.uint8)


def tighten(crop: Array, rng: np.random.Generator) -> Array:
    """A picture that ends close around the face."""
    slack = rng.uniform(0.45, 1.05)
    left, right, top, bottom = (np.array([31, 30, 39, 12]) * slack + rng.normal(0, 1.5, 4)).clip(0).astype(int).tolist()
    inside = crop[top : CROP - bottom, left : CROP - right]
    return cv2.copyMakeBorder(inside, top, bottom, left, right, cv2.BORDER_REPLICATE)


def cover_eyes(crop: Array, rng: np.random.Generator) -> Array:
    return _cover(crop, rng, (63, 60), (42, 12), darkest=rng.random() < 0.7)


def cover_mouth(crop: Array, rng: np.random.Generator) -> Array:
    return _cover(crop, rng, (63, 106), (40, 22), darkest=rng.random() < 0.3)


def _cover(crop: Array, rng: np.random.Generator, at: tuple[int, int], half: tuple[int, int], darkest: bool) -> Array:
    x, y = (at + rng.normal(0, 2, 2)).astype(int).tolist()
    width, height = (half * rng.uniform(0.85, 1.3, 2)).astype(int).tolist()
    colour = (int(rng.integers(0, 40 if darkest else 256)),) * 3
    if rng.random() < 0.5:
        return cv2.rectangle(crop.copy(), (x - width, y - height), (x + width, y + height), colour, -1)
    return cv2.ellipse(crop.copy(), (x, y), (width + 4, height + 3), 0, 0, 360, colour, -1)


def drain(crop: Array, rng: np.random.Generator) -> Array:
    """A monochrome camera."""
    return cv2.cvtColor(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def infrared(crop: Array, rng: np.random.Generator) -> Array:
    """A night camera with its own lamp: grey, with pale smooth skin, and dark beyond the face."""
    skin = cv2.GaussianBlur(crop[..., 0], (0, 0), rng.uniform(0.5, 1.2)) / np.float32(255)
    lamp = np.exp(-rng.uniform(0, 1) * (_X**2 + (_Y - 0.15) ** 2))
    lit = 255 * skin ** rng.uniform(0.45, 0.9) * lamp + rng.normal(0, rng.uniform(0, 5), skin.shape)
    return cv2.cvtColor(lit.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)


def webcam(crop: Array, rng: np.random.Generator) -> Array:
    """A cheap indoor camera: its own white balance and tone curve, and a soft and noisy picture."""
    toned = 255 * ((crop / np.float32(255)) * np.exp(rng.normal(-0.1, 0.12, 3))) ** rng.uniform(0.7, 1.5)
    return shrink(smear(toned.clip(0, 255).astype(np.uint8), rng), rng, rng.uniform(45, 84))
