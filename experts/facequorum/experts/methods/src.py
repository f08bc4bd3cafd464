"""Sparse representation classification (SRC), over a dictionary with one block of atoms for each person.

A person's atoms are the features of their enrolled photos and of the faces synthesised from those. A probe is
approximated by a weighted sum of atoms from as few blocks as possible, and a person's score is how much of the probe
their block explains. A stranger's weights are spread over many blocks. The sparsity concentration index detects that,
and everyone's score is then 0.

Wright, Yang, Ganesh, Sastry and Ma, "Robust Face Recognition via Sparse Representation", IEEE Transactions on Pattern
Analysis and Machine Intelligence, 2009.
The blocks follow Mokhayeri, Granger and Bilodeau, "Domain-Specific Face Synthesis for Video Face Recognition From a
Single Sample Per Person", IEEE Transactions on Information Forensics and Security, 2019.
"""

from collections.abc import Sequence

import numpy as np

from facequorum.vision import Array, Portrait

from ..adaptation.domains import MAX_DOMAINS
from ..base import Arrays, Corpus, Expert, table
from ..descriptors import lbp, unit
from ..features.subspace import Subspace, pca_lda, synthetic_negatives
from ..features.views import frontal, local_contrast, tan_triggs

ATOMS = 1 + MAX_DOMAINS
GENERIC = 32
"""Every dictionary also has this many synthetic atoms, each a block of its own. Without them, a stranger's weights
would fall on the few people of a small gallery, and look concentrated."""
MAX_BLOCKS = 48
"""The dictionary holds at most this many people, those most like the probe. The cost grows with its cube."""
SPARSITY = 0.04
STEPS = 30
MIN_CONCENTRATION, FULL_CONCENTRATION = 0.06, 0.1
"""Scores are scaled by a factor that rises from 0 to 1 as the concentration index goes from the first to the second."""


def _patterns(face: Portrait) -> Array:
    view = frontal(face)
    return np.concatenate([lbp(tan_triggs(view), radius=3, cell=8), local_contrast(view)[::2, ::2] / 3], axis=None)


def group_lasso(atoms: Array, blocks: Array, probes: Array, sparsity: float = SPARSITY, steps: int = STEPS) -> Array:
    """For each probe y, the x that minimises |y - x atoms|^2 / 2 + sparsity * (sum of its blocks' lengths), by ADMM.

    `blocks` gives the number of the block that each atom belongs to.
    """
    members = (blocks[:, None] == np.unique(blocks)).astype(np.float32)
    inverse = np.linalg.inv(atoms @ atoms.T + np.eye(len(atoms), dtype=np.float32))
    fitted = probes @ atoms.T @ inverse
    code, dual = np.zeros_like(fitted), np.zeros_like(fitted)
    for _ in range(steps):
        wanted = fitted + (code - dual) @ inverse + dual
        code = wanted * ((1 - sparsity / np.sqrt(wanted**2 @ members + 1e-12)).clip(0) @ members.T)
        dual = wanted - code
    return code


def concentration(masses: Array) -> Array:
    """The sparsity concentration index of each probe, given probes x blocks of summed absolute weights.

    It is 1 if one block has all the weight, and 0 if the weight is spread evenly or there is none.
    """
    count = masses.shape[1]
    return ((count * masses.max(1) / (masses.sum(1) + 1e-12) - 1) / (count - 1)).clip(0)


class Src(Expert):
    """The last value in a row of features is the domain that the face was synthesised for, or 0 for a real face."""

    name = "src"
    scans = False
    competes = synthetic = True

    def __init__(self, model: Arrays) -> None:
        self._subspace, self._generic = Subspace.unpack(model), model["generic"].astype(np.float32)

    @classmethod
    def fit(cls, corpus: Corpus) -> Arrays:
        rows = corpus.table(_patterns)
        subspace = pca_lda(rows, corpus.people, 700, 256)
        return subspace.pack() | {"generic": synthetic_negatives(subspace.directions(rows), GENERIC).astype(np.float16)}

    def describe(self, faces: Sequence[Portrait]) -> Array:
        synthesised_for = np.array([[face.domain] for face in faces], np.float32)
        return np.hstack([self._subspace.directions(table(faces, _patterns)), synthesised_for])

    def enroll(self, features: Array) -> Array:
        """One atom for the real photos, and one for each domain. A domain with no faces gets an atom of zeros."""
        return unit((np.arange(ATOMS)[:, None] == features[:, -1]) @ features[:, :-1]).ravel()

    def compare(self, features: Array, templates: Array) -> Array:
        if len(templates) <= MAX_BLOCKS:
            return self._code(features[:, :-1], templates)
        scores = np.zeros((len(features), len(templates)))
        for probe, row in zip(features[:, :-1], scores, strict=True):
            likeliest = np.argsort(-templates[:, : len(probe)] @ probe, kind="stable")[:MAX_BLOCKS]
            row[likeliest] = self._code(probe[None], templates[likeliest])[0]
        return scores

    def _code(self, probes: Array, templates: Array) -> Array:
        people = len(templates)
        atoms = np.vstack([templates.reshape(people * ATOMS, -1), self._generic])
        blocks = np.concatenate([np.arange(people).repeat(ATOMS), people + np.arange(len(self._generic))])
        atoms, blocks = atoms[used := atoms.any(1)], blocks[used]
        # A block with many similar atoms would fit a face with smaller weights than a block with one, and so be
        # favoured. Dividing its atoms by the square root of their number removes that advantage.
        members = (blocks[:, None] == np.arange(blocks.max() + 1)).astype(np.float32)
        atoms = atoms / (members @ np.sqrt(members.sum(0)))[:, None]
        code = group_lasso(atoms, blocks, probes)
        within = (atoms @ atoms.T) * (blocks[:, None] == blocks)
        explained = (code * (2 * probes @ atoms.T - code @ within)) @ members  # 1 - squared residual
        index = concentration((np.abs(code) @ members / np.sqrt(members.sum(0).clip(1)))[:, members.any(0)])
        scale = np.interp(index, [MIN_CONCENTRATION, FULL_CONCENTRATION], [0, 1])
        return np.sqrt(explained[:, :people].clip(0)) * scale[:, None]
