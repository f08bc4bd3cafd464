"""Files and bytes to upright RGB pixels."""

import io
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from facequorum.common.errors import Code
from facequorum.vision.errors import PictureError
from facequorum.vision.geometry import Array

MAX_BYTES = 200_000_000
MAX_PIXELS = 120_000_000
ENOUGH_PIXELS = 1000
"""A large JPEG is first decoded at a half, a quarter or an eighth, while its longer side is at least this."""
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "HEIF", "AVIF")

pi_heif.register_heif_opener()
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is the limit


@dataclass(frozen=True)
class Picture:
    pixels: Array
    """Upright RGB, height x width x 3, uint8."""
    scale: float = 1.0
    """The size of `pixels` over that of the picture in the file."""
    file: bytes = field(default=b"", repr=False)
    """Kept where `scale` is under 1."""

    def __post_init__(self) -> None:
        if self.pixels.dtype != np.uint8 or self.pixels.shape[2:] != (3,) or not self.pixels.size:
            found = f"{self.pixels.dtype} of shape {self.pixels.shape}"
            raise PictureError(Code.UNREADABLE_PICTURE, f"Pixels must be RGB uint8, height x width x 3, not {found}.")

    def enlarged(self, times: float) -> "Picture":
        """Decoded again with at least this many times the detail, or with all that there is."""
        return decode(self.file, enough=round(times * max(self.pixels.shape))) if self.file and times > 1 else self


PictureSource = Picture | Array | bytes | str | Path


def load(source: PictureSource) -> Picture:
    """A picture from a path, a file's bytes or RGB pixels."""
    if isinstance(source, Picture):
        return source
    if isinstance(source, np.ndarray):
        return Picture(source)
    return decode(source if isinstance(source, bytes) else read_file(Path(source)))


def read_file(path: Path) -> bytes:
    try:
        _check_size(path.stat().st_size or 1)  # a pipe has no size
        with path.open("rb") as file:
            return file.read(path.stat().st_size or MAX_BYTES + 1)
    except OSError as error:
        raise PictureError(Code.UNREADABLE_PICTURE, f"Cannot read the file: {error.strerror}.") from error


def decode(data: bytes, max_pixels: int = MAX_PIXELS, enough: int = ENOUGH_PIXELS) -> Picture:
    _check_size(len(data))
    too_large = PictureError(Code.PICTURE_TOO_LARGE, f"The picture is too large: the limit is {max_pixels:,} pixels.")
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > max_pixels:
            raise too_large
        longest = max(image.size)
        if longest >= 2 * enough:
            image.draft(None, (image.width * enough // longest or 1, image.height * enough // longest or 1))
        upright = ImageOps.exif_transpose(image) if image.getexif().get(ExifTags.Base.Orientation, 1) != 1 else image
        return Picture(_rgb(upright), max(upright.size) / longest, data if max(upright.size) < longest else b"")
    except PictureError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large from error
    except UnidentifiedImageError as error:
        message = "The file is damaged, or is not a JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP, TIFF or PGM picture."
        raise PictureError(Code.UNREADABLE_PICTURE, message) from error
    except Exception as error:  # decoders report damage through many types
        raise PictureError(Code.UNREADABLE_PICTURE, f"The picture is truncated or damaged: {error}") from error


def _check_size(size: int) -> None:
    if not size:
        raise PictureError(Code.UNREADABLE_PICTURE, "The file is empty.")
    if size > MAX_BYTES:
        raise PictureError(Code.PICTURE_TOO_LARGE, f"The file is too large: the limit is {MAX_BYTES // 10**6} MB.")


def _rgb(image: Image.Image) -> Array:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:  # what is transparent must not show
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
