"""Pictures of noise, of every grain and of several kinds."""

import cv2
import numpy as np


def noise_picture(rng: np.random.Generator, width: int = 320, height: int = 240) -> np.ndarray:
    """Uniform or normal noise enlarged from a random grid, or clouds with a power-law spectrum. Most are grey."""
    kind, channels = rng.integers(3), 1 if rng.random() < 0.7 else 3
    if kind < 2:
        columns = round(np.exp(rng.uniform(np.log(3), np.log(width))))
        shape = max(round(columns * rng.uniform(0.6, 1.2)), 2), columns, channels
        grid = rng.random(shape, np.float32) if kind else rng.standard_normal(shape, np.float32)
        how = rng.choice([cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC], p=[0.2, 0.4, 0.4])
        field = cv2.resize(grid, (width, height), interpolation=int(how)).reshape(height, width, channels)
    else:
        frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(width), np.fft.fftfreq(height))) + 1e-3
        spectrum = np.fft.rfft2(rng.normal(size=(channels, height, width))) / frequency ** rng.uniform(0.5, 1.8)
        field = np.fft.irfft2(spectrum, (height, width)).transpose(1, 2, 0)
    field = (field - field.mean()) / field.std() * rng.uniform(20, 70) + rng.uniform(70, 160)
    return np.broadcast_to(field.clip(0, 255).astype(np.uint8), (height, width, 3)).copy()
