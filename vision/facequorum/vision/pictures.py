"""Files and bytes to upright RGB pixels."""

import io
import math
import os
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import pi_heif
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from facequorum.common.errors import Code

from .errors import PictureError
from .geometry import Array

MAX_BYTES = 200_000_000
MAX_PIXELS = 120_000_000
MAX_SIDE = 65_535
KEPT_PIXELS = 25_000_000
"""A picture that decodes to more pixels is shrunk by a whole factor, to at most this many."""
ENOUGH_PIXELS = 1000
"""A large JPEG is first decoded at a half, a quarter or an eighth, while its longer side is at least this."""
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "HEIF", "AVIF")
_STRIP_PIXELS = 4_000_000
_TO_UPRIGHT: dict[int, Callable[[Array], Array]] = {
    2: lambda pixels: cv2.flip(pixels, 1),
    3: lambda pixels: cv2.rotate(pixels, cv2.ROTATE_180),
    4: lambda pixels: cv2.flip(pixels, 0),
    5: cv2.transpose,
    6: lambda pixels: cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE),
    7: lambda pixels: cv2.flip(cv2.transpose(pixels), -1),
    8: lambda pixels: cv2.rotate(pixels, cv2.ROTATE_90_COUNTERCLOCKWISE),
}
"""By the value of Exif's orientation tag."""

pi_heif.register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is the limit
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # it warns of each odd Exif tag


@dataclass(frozen=True)
class Picture:
    pixels: Array
    """Upright RGB, height x width x 3, uint8."""
    scale: float = 1.0
    """The size of `pixels` over that of the picture in the file."""
    file: bytes = field(default=b"", repr=False)
    """Kept where decoding it again can give more detail."""

    def __post_init__(self) -> None:
        if self.pixels.dtype != np.uint8 or self.pixels.shape[2:] != (3,) or not self.pixels.size:
            found = f"{self.pixels.dtype} of shape {self.pixels.shape}"
            raise PictureError(Code.UNREADABLE_PICTURE, f"Pixels must be RGB uint8, height x width x 3, not {found}.")

    def enlarged(self, times: float) -> "Picture":
        """Decoded again with at least this many times the detail, or with all that there is."""
        return decode(self.file, enough=round(times * max(self.pixels.shape))) if self.file and times > 1 else self


Buffer = bytes | bytearray | memoryview
PictureSource = Picture | Array | Image.Image | Buffer | str | os.PathLike[str] | IO[bytes]


def is_picture(source: object) -> bool:
    """Whether this is one picture, as opposed to a collection of them. Arrays, bytes and files are iterable too."""
    return isinstance(source, Picture | np.ndarray | Image.Image | Buffer | str | os.PathLike) or hasattr(
        source, "read"
    )


def load(source: PictureSource) -> Picture:
    """A picture from a path, an open binary file, a file's bytes, a PIL image or RGB pixels."""
    found = content(source)
    if isinstance(found, Image.Image):
        with _explaining_damage(MAX_PIXELS):
            return _convert(_within(found, MAX_PIXELS), max(found.size), b"")
    return decode(found) if isinstance(found, bytes) else found


def content(source: PictureSource) -> bytes | Picture | Image.Image:
    """The bytes of a source that is a file, or else the picture that it already is."""
    if not is_picture(source):
        wanted = "a path, a binary file, bytes, a PIL image or an array of RGB pixels"
        raise PictureError(Code.UNREADABLE_PICTURE, f"A picture must be {wanted}, not {type(source).__name__}.")
    if isinstance(source, Picture | Image.Image):
        return source
    if isinstance(source, np.ndarray):
        return Picture(source)
    if isinstance(source, Buffer):
        return bytes(source)
    try:
        return _read_path(Path(source)) if isinstance(source, str | os.PathLike) else _read_file(source)
    except PictureError:
        raise
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise PictureError(Code.UNREADABLE_PICTURE, f"Cannot read the file: {cause}.") from error


def decode(data: bytes, max_pixels: int = MAX_PIXELS, enough: int = ENOUGH_PIXELS) -> Picture:
    with _explaining_damage(max_pixels):
        image, full_size = _open(data, max_pixels, enough)
        return _convert(image, max(full_size), data if image.size != full_size else b"")


def pixels_to_decode(data: bytes) -> int:
    """How many pixels `load` will hold in memory for this file. Only its header is read."""
    with _explaining_damage(MAX_PIXELS):
        image, full_size = _open(data, MAX_PIXELS, ENOUGH_PIXELS)
        return math.prod(full_size if image.info.get("progressive") else image.size)


def has_picture_header(path: Path) -> bool:
    """Whether a file begins as a picture in one of `FORMATS` does, whatever it is named."""
    try:
        with _explaining_damage(MAX_PIXELS), Image.open(path, formats=FORMATS):
            return True
    except PictureError as error:
        return error.code == Code.PICTURE_TOO_LARGE


def panorama_scale(width: float, height: float) -> float:
    """The scale at which to search a very wide or tall picture, or 0 for one of an ordinary shape.

    It gives about as many pixels as an ordinary photo's search has, but leaves a face of 100 pixels at least 35.
    """
    if max(width, height) < 2 * min(width, height):
        return 0.0
    return min(max(math.sqrt(1280 * 720 / (width * height)), 0.35), 1.0)


def _read_path(path: Path) -> bytes:
    _check_size(path.stat().st_size or 1)  # a pipe has no size
    with path.open("rb") as file:
        return file.read(path.stat().st_size or MAX_BYTES + 1)


def _read_file(file: IO[bytes]) -> bytes:
    """From its start, as Pillow does, so that a buffer that was just written, or is given twice, can be read."""
    if isinstance(file.read(0), str):
        raise PictureError(Code.UNREADABLE_PICTURE, 'The file is open as text: open it with "rb".')
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)
    data = bytearray()
    while len(data) <= MAX_BYTES and (piece := file.read(2**20)):
        data += piece
    return bytes(data)


def _open(data: bytes, max_pixels: int, enough: int) -> tuple[Image.Image, tuple[int, int]]:
    """The picture, not yet decoded, and its full size. A large JPEG is set to be decoded at a smaller one."""
    _check_size(len(data))
    image = _within(Image.open(file := io.BytesIO(data), formats=FORMATS), max_pixels)
    width, height = image.size
    if isinstance(image, JpegImageFile):
        # Some cameras leave out the end marker. A progressive decoder waits for one. A baseline decoder only reads a
        # few bytes ahead, and is given no marker, so that it still reports a picture whose lower part is lost.
        file.seek(0, io.SEEK_END)
        file.write(b"\xff\xd9" if image.info.get("progressive") else bytes(8))
    if (scale := max(enough / max(width, height), panorama_scale(width, height))) <= 0.5:
        image.draft(None, (int(width * scale) or 1, int(height * scale) or 1))
    return image, (width, height)


def _within(image: Image.Image, max_pixels: int) -> Image.Image:
    if image.width * image.height > max_pixels or max(image.size) > MAX_SIDE:
        raise _too_large(max_pixels)
    return image


def _convert(image: Image.Image, full_length: int, file: bytes) -> Picture:
    """A very large picture is converted and shrunk in strips, since each step of the conversion makes a copy."""
    image.load()
    factor = math.ceil(math.sqrt(image.width * image.height / KEPT_PIXELS))
    if (rows := factor * max(_STRIP_PIXELS // (factor * image.width), 1)) >= image.height:
        pixels = np.asarray(_rgb(image))
    else:
        boxes = ((0, top, image.width, min(top + rows, image.height)) for top in range(0, image.height, rows))
        pixels = np.concatenate([np.asarray(_rgb(image.crop(box)).reduce(factor)) for box in boxes])
    return Picture(_upright(pixels, image), max(image.size) / factor / full_length, file)


def _upright(pixels: Array, image: Image.Image) -> Array:
    """Pillow's `exif_transpose` also writes the other tags back, and fails on any that a camera filled in wrongly."""
    with suppress(SyntaxError, ValueError, TypeError, struct.error):  # unreadable tags do not spoil the pixels
        if method := _TO_UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1)):
            return method(pixels)
    return pixels


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:  # what is transparent must not show
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


@contextmanager
def _explaining_damage(max_pixels: int) -> Iterator[None]:
    try:
        yield
    except PictureError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(max_pixels) from error
    except UnidentifiedImageError as error:
        message = "The file is damaged, or is not a JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP, TIFF or PGM picture."
        raise PictureError(Code.UNREADABLE_PICTURE, message) from error
    except Exception as error:  # decoders report damage through many types
        raise PictureError(Code.UNREADABLE_PICTURE, f"The picture is truncated or damaged: {error}") from error


def _too_large(max_pixels: int) -> PictureError:
    message = f"The picture is too large: the limit is {max_pixels:,} pixels, and {MAX_SIDE:,} on a side."
    return PictureError(Code.PICTURE_TOO_LARGE, message)


def _check_size(size: int) -> None:
    if not size:
        raise PictureError(Code.UNREADABLE_PICTURE, "The file is empty.")
    if size > MAX_BYTES:
        raise PictureError(Code.PICTURE_TOO_LARGE, f"The file is too large: the limit is {MAX_BYTES // 10**6} MB.")
