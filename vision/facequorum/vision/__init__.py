"""Bytes to aligned faces and their capture conditions. Pixels are RGB uint8 throughout."""

from .crops import CONDITIONS, Conditions, Portrait, assess, decode_crop, encode_crop
from .detectors import Detector, open_detector
from .errors import PictureError
from .faces import Face, find_faces, subject
from .geometry import Array, Box
from .pictures import Picture, PictureSource, load

__all__ = [
    "CONDITIONS",
    "Array",
    "Box",
    "Conditions",
    "Detector",
    "Face",
    "Picture",
    "PictureError",
    "PictureSource",
    "Portrait",
    "assess",
    "decode_crop",
    "encode_crop",
    "find_faces",
    "load",
    "open_detector",
    "subject",
]
