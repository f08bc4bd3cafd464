"""Two of the papers' own comparisons, on our data: Ee-SVM's training schemes, and transfer between distances."""

from copy import copy

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.accuracy import studies
from benchmarks.calibration import ablations
from facequorum import vision
from facequorum.experts.adaptation import transfer
from facequorum.experts.descriptors import unit
from facequorum.experts.features.subspace import pca, scatter
from facequorum.experts.methods import eesvm
from facequorum.experts.methods.eigenface import Eigenface
from facequorum.vision.degrade import shrink

WIDTHS = (72, 24, 16, 12)
"""Of a face, in pixels."""
_COMPONENTS, _DIMENSIONS = 150, 39


def eesvm_schemes(laboratory=None):
    """Rank-1 of Ee-SVM alone, from one still and against the whole gallery, by negatives and by way of ranking."""
    lab = laboratory or ablations.Experiment([row for row in studies.protocol("lfw-far") if row.role != "stranger"])
    plain, (domains, albums) = lab.experts["eesvm"]._expert, lab.albums(True, True)
    stills = plain.describe([album[0] for album in albums])
    synthetic = [plain.describe([face for face in album if face.domain][: len(domains)]) for album in albums]
    camera, validation = np.split(plain.describe(lab.strangers), [eesvm.NEGATIVES])
    asked = [(list(lab.gallery).index(row.person), face) for row, face in lab.asked if row.role == "probe"]
    probes, half = plain.describe([face for _, face in asked]), eesvm.NEGATIVES // 2
    # Each patch has a whitened space of its own, so "every patch" lends them to each other by number.
    any_patch = np.vstack([np.roll(row, 2 * i * eesvm.DIMENSIONS) for i, row in enumerate(camera)])
    schemes = {
        "Synthetic stills": lambda person: plain._stills,
        "Other people's stills": lambda person: np.delete(stills, person, 0)[: eesvm.NEGATIVES],
        "The camera, same patch": lambda person: camera,
        "The camera, every patch": lambda person: any_patch,
        "Other people's stills and the camera": lambda person: np.vstack([np.delete(stills, person, 0)[:half], camera]),
        "**Synthetic stills and the camera**": lambda person: np.vstack([plain._stills[:half], camera]),
    }

    def by_validation(person):
        def merit(weights, nearness):
            examples = plain._split(np.vstack([synthetic[person], validation[:48]]))
            scores, truth = np.einsum("fms,ms->mf", examples, weights[:, :-1]), np.arange(len(examples)) < len(domains)
            margins = scores[:, truth].mean(1) - scores[:, ~truth].max(1)  # most machines are perfect, and tie
            return np.array([average_precision_score(truth, each) for each in scores]) + 1e-3 * margins

        return merit

    table = {}
    for title, negatives in schemes.items():
        table[title] = []
        for ranking in (None, by_validation):
            columns = []
            for person, still in enumerate(stills):
                machine = copy(plain).adapted({"negatives": negatives(person)})
                machine.merit = ranking(person) if ranking else machine.merit
                scores = machine.compare(np.vstack([probes, validation[-24:]]), machine.enroll(still[None])[None])[:, 0]
                columns.append(scores[: len(probes)] - np.sort(scores[len(probes) :])[-5:].mean() / 2)
            table[title].append((np.argmax(columns, 0) == [person for person, _ in asked]).sum() / lab.probes)
    return table


def distances():
    """By method, training width and test width: rank-1 on ORL from one reference, plain and transferred.

    The subspace is fitted on five photos of each person at the training width. As in the paper, the unlabelled test
    faces are the target.
    """
    rows, detector, rng = studies.protocol("orl-5"), vision.open_detector(b""), np.random.default_rng(0)
    faces = [ablations.face_of(row, detector, False) for row in rows]
    people = np.unique([row.person for row in rows], return_inverse=True)[1]
    fitted = np.array([row.role == "enroll" for row in rows])
    pixels = {
        w: np.array([Eigenface.inputs(vision.assess(shrink(f.crop, rng, w))).ravel() for f in faces]) for w in WIDTHS
    }
    references, table = np.unique(people[fitted], return_index=True)[1], {}
    for trained in WIDTHS:
        for tested in WIDTHS:
            source, target = pixels[trained][fitted], pixels[tested][~fitted]
            space = pca(np.vstack([source, target]), _COMPONENTS)
            source, target = space.project(source), space.project(target)
            within, between = scatter(source, people[fitted])
            within += 0.1 * np.trace(within) / len(within) * np.eye(len(within))
            fisher = np.linalg.eig(np.linalg.solve(within, between))
            starts = {
                "PCA": (
                    transfer.pca_objective(np.cov(source.T)),
                    np.linalg.eigh(np.cov(source.T))[1][:, -_DIMENSIONS:],
                ),
                "LDA": (
                    transfer.lda_objective(within, between),
                    np.linalg.qr(fisher[1].real[:, np.argsort(-fisher[0].real)[:_DIMENSIONS]])[0],
                ),
            }
            for method, (objective, start) in starts.items():
                bases = start, transfer.transfer(objective, start, source, target, transfer.ALPHA)
                table[method, trained, tested] = [
                    ((unit(target @ basis) @ unit(source[references] @ basis).T).argmax(1) == people[~fitted]).mean()
                    for basis in bases
                ]
    return table
