"""Local descriptors of a grey view of a face: Gabor jets, HOG, LBP, LPQ and DCT-mod2.

Gabor jets: Lades and colleagues, "Distortion Invariant Object Recognition in the Dynamic Link Architecture", 1993.
HOG: Dalal and Triggs, "Histograms of Oriented Gradients for Human Detection", 2005.
LBP: Ahonen, Hadid and Pietikäinen, "Face Description with Local Binary Patterns", 2006.
LPQ: Ojansivu and Heikkilä, "Blur Insensitive Texture Classification Using Local Phase Quantization", 2008.
DCT-mod2: as used in Cardinaux, "Automatic Face Recognition in Weakly Constrained Environments" (slides, IDIAP).
"""

from functools import cache

import cv2
import numpy as np

from facequorum.vision import Array

HEIGHT, WIDTH = 72, 64
"""The size of the grey view of a face that these descriptors take."""


def unit(vectors: Array) -> Array:
    """Scale the vectors along the last axis to length 1. A vector of zeros is left as it is."""
    return vectors / (np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None] + np.float32(1e-9))


def gabor_jets(view: Array, step: int) -> Array:
    """Gabor filter magnitudes at 5 scales and 8 directions, every `step` pixels: rows x columns x 40."""
    down, across = _gabor_filters(step)
    columns = (view @ across.view(np.float32)).view(np.complex64).reshape(HEIGHT, len(down), -1)
    return np.abs(down @ columns.transpose(1, 0, 2)).transpose(1, 2, 0)


@cache
def _gabor_filters(step: int) -> tuple[Array, Array]:
    """The column and row filters. A circular Gabor wavelet is separable, so two matrix products apply all 40."""
    waves = np.outer(np.pi / 2 / np.sqrt(2) ** np.arange(-0.5, 4), np.exp(1j * np.pi * np.arange(8) / 8)).ravel()
    sigma = (1.1 * np.pi / np.abs(waves))[:, None, None]

    def bank(length: int, frequencies: Array) -> Array:
        offsets = np.arange(length) - np.arange((step - 1) / 2, length, step)[:, None]
        filters = np.exp(-0.5 * (offsets / sigma) ** 2 + 1j * frequencies[:, None, None] * offsets) / sigma
        return np.where(np.abs(filters) > 1e-6, filters, 0).astype(np.complex64)  # denormal numbers are slow

    return bank(HEIGHT, waves.imag), np.ascontiguousarray(bank(WIDTH, waves.real).reshape(-1, WIDTH).T)


def hog(view: Array, cell: int, bins: int = 12) -> Array:
    """Histograms of signed gradient directions, normalised over their neighbourhood: rows x columns x bins."""
    size, angle = cv2.cartToPolar(cv2.Sobel(view, -1, 1, 0, ksize=1), cv2.Sobel(view, -1, 0, 1, ksize=1))
    position = angle * np.float32(bins / (2 * np.pi))
    lower = position.astype(np.intp)
    upper_share = size * (position - lower)
    cells = _histograms(lower % bins, bins, cell, size - upper_share)
    cells += _histograms((lower + 1) % bins, bins, cell, upper_share)
    energy = cv2.blur(cells.sum(2), (3, 3))
    return np.sqrt(cells / (energy[..., None] + 0.05 * energy.mean() + 1e-6))


def lbp(view: Array, radius: int, cell: int) -> Array:
    """Histograms of uniform local binary patterns: rows x columns x 59."""
    padded = cv2.copyMakeBorder(view, radius, radius, radius, radius, cv2.BORDER_REFLECT)
    codes = np.zeros(view.shape, np.uint8)
    for bit in range(8):
        x, y = (radius + round(radius * wave(bit * np.pi / 4)) for wave in (np.cos, np.sin))
        codes |= (padded[y : y + HEIGHT, x : x + WIDTH] > view).view(np.uint8) << bit
    return np.sqrt(_histograms(_uniform_patterns()[codes], 59, cell))


@cache
def _uniform_patterns() -> Array:
    codes = np.arange(256, dtype=np.uint8)
    uniform = np.bitwise_count(codes ^ (codes >> 1 | codes << 7)) <= 2
    return np.where(uniform, np.cumsum(uniform), 0)


def lpq(view: Array, window: int, cell: int) -> Array:
    """Histograms of local phase quantisation, which is insensitive to blur: rows x columns x 256."""
    phase = 2 * np.pi * (np.arange(window) - window // 2) / window
    flat, cos, sin = np.ones(window), np.cos(phase), np.sin(phase)
    along = [(cos, flat), (sin, flat), (flat, cos), (flat, sin), (cos, cos), (sin, sin), (sin, cos), (cos, sin)]
    *axial, cc, ss, sc, cs = (cv2.sepFilter2D(view, -1, across, down) for across, down in along)
    codes = np.zeros(view.shape, np.uint8)
    for bit, response in enumerate([*axial, cc - ss, sc + cs, cc + ss, sc - cs]):
        codes |= (response > 1e-4).view(np.uint8) << bit
    return np.sqrt(_histograms(codes, 256, cell))


def _histograms(codes: Array, bins: int, cell: int, weights: Array | None = None) -> Array:
    """Count the codes in half-size cells, then pool those into overlapping cells, to tolerate small shifts."""
    half = cell // 2
    rows, columns = HEIGHT // half, WIDTH // half
    index = (np.arange(HEIGHT)[:, None] // half * columns + np.arange(WIDTH) // half) * bins + codes
    counts = np.bincount(index.ravel(), None if weights is None else weights.ravel(), rows * columns * bins)
    return _pooling(columns) @ (_pooling(rows) @ counts.astype(np.float32).reshape(rows, -1)).reshape(-1, columns, bins)


@cache
def _pooling(length: int) -> Array:
    distance = np.abs(np.arange(length) - np.arange(0.5, length, 2)[:, None])
    return ((2 - distance).clip(0) / 4).astype(np.float32)


def dct_mod2(view: Array, block: int, step: int, coefficients: int) -> Array:
    """The lowest DCT coefficients of each block, in zig-zag order.

    The first three depend most on lighting, so they are replaced by their differences between neighbouring blocks,
    horizontally and vertically. Blocks on the border lack a neighbour and are dropped.
    """
    blocks = np.lib.stride_tricks.sliding_window_view(view, (block, block))[::step, ::step]
    spectra = blocks.reshape(*blocks.shape[:2], -1) @ _dct_basis(block, coefficients)
    low = spectra[..., :3]
    across, down = (low[1:-1, 2:] - low[1:-1, :-2]) / 2, (low[2:, 1:-1] - low[:-2, 1:-1]) / 2
    return np.concatenate([across, down, spectra[1:-1, 1:-1, 3:]], axis=2)


@cache
def _dct_basis(block: int, coefficients: int) -> Array:
    waves = unit(np.cos(np.pi * np.outer(np.arange(block), np.arange(block) + 0.5) / block))
    order = sorted(np.ndindex(block, block), key=lambda uv: (sum(uv), uv[sum(uv) % 2 == 0]))
    return np.stack([np.outer(waves[u], waves[v]).ravel() for u, v in order[:coefficients]], 1).astype(np.float32)
