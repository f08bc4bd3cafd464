"""Bytes to aligned faces and their capture conditions. Pixels are RGB uint8 throughout."""

from facequorum.vision.crops import CONDITIONS, Conditions, Portrait, assess, decode_crop, encode_crop
from facequorum.vision.detectors import Detector, open_detector
from facequorum.vision.errors import PictureError
from facequorum.vision.faces import Face, find_faces, subject
from facequorum.vision.geometry import Array, Box
from facequorum.vision.pictures import Picture, PictureSource, load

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
