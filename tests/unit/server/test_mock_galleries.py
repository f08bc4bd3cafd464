"""Training measures strangers as a new server would meet them, though most of its people helped to fit the models."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from facequorum.experts import Expert
from facequorum.experts.descriptors import unit
from facequorum.experts.matching.index import Entry, Query, TemplateIndex
from facequorum.experts.matching.normalisation import ScoreNormaliser
from facequorum.experts.matching.references import References
from facequorum.server.search.rates import as_claims
from facequorum.server.training.corpus import Subject
from facequorum.server.training.dev_faces import CLEAR
from facequorum.server.training.leave_out import Identities, LeaveOutIndex
from facequorum.server.training.mock_galleries import draw_galleries


class Cosine(Expert):
    def describe(self, faces):
        return np.array(faces)


@given(st.integers(0, 1000))
def test_a_pair_scores_as_it_would_if_neither_person_were_in_any_blend(seed):
    rng, expert = np.random.default_rng(seed), Cosine({})
    people, includes = unit(rng.normal(size=(20, 8))).astype(np.float32), rng.random((20, 80)) < 0.15
    blends = unit(includes.T @ people + rng.normal(0, 0.1, (80, 8))).astype(np.float32)
    enrolled, shown = np.arange(5), np.arange(3, 8)

    def scores(make_index, kept):
        index = make_index(expert, ScoreNormaliser(expert, References(blends[kept], blends[kept], 0.1, np.zeros(2))))
        index.upsert({Entry(slot, 1): people[person] for slot, person in enumerate(enrolled)})
        return index.scan(people[shown], Query(1)).scores

    found = scores(lambda *parts: LeaveOutIndex(Identities(includes, shown, enrolled), *parts), slice(None))
    for (row, column), score in np.ndenumerate(found):
        expected = scores(TemplateIndex, ~includes[[shown[row], enrolled[column]]].any(0))[row, column]
        np.testing.assert_allclose(score, expected, atol=1e-4)


def test_every_pair_has_a_held_out_person_and_most_pairs_of_look_alikes_are_met(probes):
    subjects = [
        Subject([replace(probe.portrait) for probe in own[:3]], False, number % 3 == 0, f"0 {number % 4}")
        for number, own in enumerate(probes.values())
    ]
    galleries = list(draw_galleries(subjects, {CLEAR: {number: each.faces for number, each in enumerate(subjects)}}))
    met = {frozenset((one, other)) for each in galleries for one in each.enrolled for other, _ in each.shown}
    pairs = {frozenset((one, other)) for one in range(len(subjects)) for other in range(one % 4, len(subjects), 4)}
    assert all(any(subjects[person].held_out for person in pair) for pair in met)
    assert len(met & pairs) > len(pairs) / 2
    for each in galleries:
        assert not {id(face) for own in each.enrolled.values() for face in own} & {id(face) for _, face in each.shown}


@given(st.floats(0, 3), st.floats(0.1, 2))
def test_the_scale_of_claims_keeps_their_order_and_meets_its_levels(lower, gap):
    levels = np.array([lower, lower + gap])
    assert (np.diff(as_claims(np.linspace(-5, 10, 61), levels)) > 0).all()
    np.testing.assert_allclose(as_claims(levels, levels), [2, 3])
