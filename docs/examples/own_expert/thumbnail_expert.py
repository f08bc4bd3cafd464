"""The smallest useful expert: the correlation of two thumbnails."""

import cv2
import numpy as np

from facequorum.experts import Expert
from facequorum.experts.descriptors import unit


class Thumbnail(Expert):
    name = "thumbnail"

    def describe(self, faces):
        rows = np.stack([cv2.resize(face.crop, (24, 24), interpolation=cv2.INTER_AREA).ravel() for face in faces])
        return unit(rows - rows.mean(1, keepdims=True, dtype=np.float32))
