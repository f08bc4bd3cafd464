"""Reads and writes the background model's file: a zip of named NumPy arrays, with no pickles or other code."""

import io
import logging
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from facequorum.vision import Array
from facequorum.vision.head import Head

from ..adaptation.domains import Domain, unpack_domains
from ..adaptation.synthesis import Synthesiser
from ..base import Arrays
from ..population import Population

log = logging.getLogger(__name__)

SHIPPED = Path(__file__).with_name("background.npz")
FORMAT = 1


@dataclass(frozen=True)
class Background:
    sections: dict[str, Arrays]
    """Each expert has a section under its name. The others are `population` (the reference faces), `committee` (the
    gating network and the error-rate model), `quality` (how enrolled photos are weighted), `head` (the morphable model)
    and `domains` (the conditions to synthesise faces in for a camera that is not calibrated)."""

    @classmethod
    def load(cls, path: Path = SHIPPED) -> "Background":
        sections: dict[str, dict[str, Array]] = {}
        try:
            with np.load(path, allow_pickle=False) as file:
                if file["file/format"] != FORMAT:
                    raise ValueError(f"its format is {file['file/format']}, and this version reads {FORMAT}")
                for key in file:
                    section, name = key.split("/")
                    sections.setdefault(section, {})[name] = file[key]
            if "head" not in sections:
                raise ValueError("an older version wrote it. Run `facequorum background train` again")
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise ValueError(f"{path} is not a usable background model: {error}") from error
        if "population" not in sections:
            log.warning("%s has no error-rate model, so ours is used. Run `facequorum background train` again.", path)
            shipped = cls.load().sections
            return cls(sections | {name: shipped[name] for name in ("population", "committee", "quality")})
        return cls(dict(sections))

    def save(self, path: Path) -> None:
        """The same arrays always give the same bytes."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for section, arrays in sorted((self.sections | {"file": {"format": np.array(FORMAT)}}).items()):
                for name, array in sorted(arrays.items()):
                    content = io.BytesIO()
                    np.save(content, array, allow_pickle=False)
                    entry = zipfile.ZipInfo(f"{section}/{name}.npy")
                    archive.writestr(entry, content.getvalue(), zipfile.ZIP_DEFLATED)
        path.write_bytes(packed.getvalue())

    @property
    def head(self) -> Arrays:
        return self.sections["head"]

    @cached_property
    def domains(self) -> list[Domain]:
        return unpack_domains(self.sections["domains"]) if "domains" in self.sections else []

    @cached_property
    def synthesiser(self) -> Synthesiser:
        return Synthesiser(Head(self.head), self.domains, self.population.clear_faces)

    @cached_property
    def population(self) -> Population:
        return Population(self.sections["population"])
