"""The smallest useful expert: the correlation of the detail in two thumbnails."""

import cv2
import numpy as np

from facequorum.experts import Expert
from facequorum.experts.descriptors import unit


class Thumbnail(Expert):
    name = "thumbnail"

    def describe(self, faces):
        return unit(np.stack([detail(face.crop).ravel() for face in faces]))


def detail(crop):
    """The face without its surroundings, and without the broad shading that all faces share."""
    grey = np.log1p(cv2.resize(crop[32:120, 24:104], (40, 44), interpolation=cv2.INTER_AREA).mean(2, dtype=np.float32))
    return np.tanh(20 * (grey - cv2.GaussianBlur(grey, (0, 0), 1.5)))
