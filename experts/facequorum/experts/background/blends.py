"""Makes synthetic faces by blending real ones. They show no real person, so they can ship in the package.

Every expert uses them as its cohort: the other people against whom its scores are normalised, even in an empty gallery.
"""

import numpy as np

from facequorum.vision import Array

from ..base import Corpus, table
from ..descriptors import hog
from ..features.subspace import pca_lda
from ..features.views import frontal

COUNT = 192
BLENDED = 10
CONTRAST = 0.4
"""A plain mean of faces is too smooth. To restore detail, half of the weights in a blend are raised and the other half
lowered, by an amount in proportion to this."""


def synthetic_faces(corpus: Corpus) -> list[Array]:
    """Each face is a blend of ten people who look alike. No person has a weight above a quarter."""
    from sklearn.cluster import KMeans

    order = np.argsort([face.conditions.yaw + face.conditions.side_light for face in corpus.faces], kind="stable")
    clearest = order[np.unique(corpus.people[order], return_index=True)[1]]
    rows = table(corpus.faces, lambda face: hog(np.sqrt(frontal(face) + 1), cell=4))
    features = pca_lda(rows, corpus.people, 400, 40).directions(rows[clearest])
    weights = 1 / BLENDED + CONTRAST / BLENDED**0.5 * np.resize([-1, 1], BLENDED)
    faces = []
    for centre in KMeans(min(COUNT, len(features)), n_init=1, random_state=0).fit(features).cluster_centers_:
        crops = [corpus.faces[index].crop for index in clearest[np.argsort(-features @ centre)[:BLENDED]]]
        faces.append(np.tensordot(weights, crops, 1).clip(0, 255).astype(np.uint8))
    return faces
