"""A person's contact sheet."""

import io
from collections.abc import Sequence

from PIL import Image, ImageDraw

from facequorum.experts import Background
from facequorum.experts.adaptation.domains import Domain
from facequorum.experts.adaptation.synthesis import Synthesiser, chosen_stills
from facequorum.vision import Portrait
from facequorum.vision.geometry import CROP
from facequorum.vision.head import Head

_CAPTION, _GAP = 32, 6


def contact_sheet(stills: Sequence[Portrait], domains: Sequence[Domain], background: Background) -> bytes:
    """A PNG file, with a row for each still that is used: itself, and then its face in each domain."""
    synthesiser = Synthesiser(Head(background.head), domains, background.population.clear_faces)
    rows = [[still, *synthesiser.synthesise([still])] for still in chosen_stills(stills)]
    captions = [
        "Still",
        *(f"{d.share:.0%}, {d.size:.0f} px\nyaw {d.pose[0]:+.0f}, pitch {d.pose[1]:+.0f}" for d in domains),
    ]
    step = CROP + _GAP
    sheet = Image.new("RGB", (_GAP + step * len(captions), _CAPTION + step * len(rows)), "white")
    for column, caption in enumerate(captions):
        ImageDraw.Draw(sheet).text((_GAP + step * column, 3), caption, "black", spacing=2)
        for row, faces in enumerate(rows):
            sheet.paste(Image.fromarray(faces[column].crop), (_GAP + step * column, _CAPTION + step * row))
    sheet.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
