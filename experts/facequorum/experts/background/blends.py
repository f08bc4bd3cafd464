"""Pictures of nobody, which give every expert a cohort before anyone is enrolled."""

import numpy as np

from facequorum.vision import Array

from ..base import Corpus, table
from ..descriptors import hog
from ..features.subspace import pca_lda
from ..features.views import frontal

COUNT = 192
BLENDED = 10
CONTRAST = 0.4
"""Half of the people are added and half subtracted by this much, which restores the detail that a mean loses."""


def synthetic_faces(corpus: Corpus) -> list[Array]:
    """Each is a blend of ten people who look alike, none with a weight above a quarter."""
    from sklearn.cluster import KMeans

    order = np.argsort([face.conditions.yaw + face.conditions.side_light for face in corpus.faces], kind="stable")
    clearest = order[np.unique(corpus.people[order], return_index=True)[1]]
    rows = table(corpus.faces, lambda face: hog(np.sqrt(frontal(face) + 1), cell=4))
    looks = pca_lda(rows, corpus.people, 400, 40).directions(rows[clearest])
    weights = 1 / BLENDED + CONTRAST / BLENDED**0.5 * np.resize([-1, 1], BLENDED)
    faces = []
    for kind in KMeans(min(COUNT, len(looks)), n_init=1, random_state=0).fit(looks).cluster_centers_:
        crops = [corpus.faces[index].crop for index in clearest[np.argsort(-looks @ kind)[:BLENDED]]]
        faces.append(np.tensordot(weights, crops, 1).clip(0, 255).astype(np.uint8))
    return faces
