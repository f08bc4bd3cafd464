"""Boxes and names on a picture."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from facequorum.vision import Box, Picture

NAMED, UNNAMED = (0, 140, 70), (200, 80, 0)
_FONTS = ("NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "msyh.ttc", "DejaVuSans.ttf")
"""System fonts, those with most scripts first. Pillow's own has little beyond ASCII."""


def annotate(picture: Picture, labels: Iterable[tuple[Box, str, bool]]) -> Image.Image:
    """Each label is a box, its text, and whether that text is a person's name."""
    image = Image.fromarray(picture.pixels)
    canvas = ImageDraw.Draw(image)
    for box, text, named in labels:
        x, y, width, height = (value * picture.scale for value in box)
        colour, size = NAMED if named else UNNAMED, max(12, round(width / 7))
        canvas.rectangle((x, y, x + width, y + height), outline=colour, width=max(2, size // 8))
        corner = max(min(x, image.width - _font(size).getlength(text)), 0), max(y - 1.3 * size, 0)
        canvas.rectangle((*corner, corner[0] + _font(size).getlength(text) + 4, corner[1] + 1.3 * size), fill=colour)
        canvas.text((corner[0] + 2, corner[1]), text, fill="white", font=_font(size))
    return image


def save_beside_others(image: Image.Image, path: Path) -> Path:
    """Save as JPEG, numbering the name if need be, so that no file is ever overwritten."""
    path.parent.mkdir(parents=True, exist_ok=True)
    number, free = 1, path
    while True:
        try:
            with free.open("xb") as file:
                image.save(file, "JPEG", quality=90)
            return free
        except FileExistsError:
            number += 1
            free = path.with_stem(f"{path.stem}-{number}")


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.truetype(name, size) if (name := _font_file()) else ImageFont.load_default(size)


@cache
def _font_file() -> str | None:
    for name in _FONTS:
        try:
            return str(ImageFont.truetype(name).path)
        except OSError:
            continue
    return None
