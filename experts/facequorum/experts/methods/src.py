"""Sparse representation (Wright and colleagues), over a dictionary with a block for each person.

A block has the person's still and the faces synthesised from it. A probe is coded as a sum
of few blocks, and a person's score is how much of it their block explains. A stranger's code is spread over many
blocks, which the sparsity concentration index shows, and then nobody scores.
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
"""Blocks of nobody, which are in every dictionary so that a stranger's code has somewhere to spread."""
MAX_BLOCKS = 48
"""Of people, the likeliest. The cost is cubic in it."""
SPARSITY = 0.04
STEPS = 30
MIN_CONCENTRATION, FULL_CONCENTRATION = 0.06, 0.1
"""Scores are nil up to the first, and count in full from the second."""


def _patterns(face: Portrait) -> Array:
    view = frontal(face)
    return np.concatenate([lbp(tan_triggs(view), radius=3, cell=8), local_contrast(view)[::2, ::2] / 3], axis=None)


def group_lasso(atoms: Array, blocks: Array, probes: Array, sparsity: float = SPARSITY, steps: int = STEPS) -> Array:
    """For each probe y, the x that minimises |y - x atoms|^2 / 2 + sparsity * (sum of its blocks' lengths), by ADMM.

    `blocks` has each atom's block.
    """
    members = (blocks[:, None] == np.unique(blocks)).astype(np.float32)
    inverse = np.linalg.inv(atoms @ atoms.T + np.eye(len(atoms), dtype=np.float32))
    fitted = probes @ atoms.T @ inverse
    code, debt = np.zeros_like(fitted), np.zeros_like(fitted)
    for _ in range(steps):
        wanted = fitted + (code - debt) @ inverse + debt
        code = wanted * ((1 - sparsity / np.sqrt(wanted**2 @ members + 1e-12)).clip(0) @ members.T)
        debt = wanted - code
    return code


def concentration(masses: Array) -> Array:
    """Given each block's share of each code: 1 if one block has it all, and 0 if it is spread evenly or is nil."""
    count = masses.shape[1]
    return ((count * masses.max(1) / (masses.sum(1) + 1e-12) - 1) / (count - 1)).clip(0)


class Src(Expert):
    """A face's features end with the domain that it imitates."""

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
        imitated = np.array([[face.domain] for face in faces], np.float32)
        return np.hstack([self._subspace.directions(table(faces, _patterns)), imitated])

    def enroll(self, features: Array) -> Array:
        """An atom of zeros stands for a domain that there is not."""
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
        # A block of like atoms could explain a face with a shorter code than one atom, so each is scaled to match.
        members = (blocks[:, None] == np.arange(blocks.max() + 1)).astype(np.float32)
        atoms = atoms / (members @ np.sqrt(members.sum(0)))[:, None]
        code = group_lasso(atoms, blocks, probes)
        within = (atoms @ atoms.T) * (blocks[:, None] == blocks)
        explained = (code * (2 * probes @ atoms.T - code @ within)) @ members  # 1 less the squared residual
        focus = concentration((np.abs(code) @ members / np.sqrt(members.sum(0).clip(1)))[:, members.any(0)])
        belief = np.interp(focus, [MIN_CONCENTRATION, FULL_CONCENTRATION], [0, 1])
        return np.sqrt(explained[:, :people].clip(0)) * belief[:, None]
