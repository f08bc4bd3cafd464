"""An expert's index and its score normalisation, on random features."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facequorum.experts import Expert
from facequorum.experts.base import ExpertWrapper
from facequorum.experts.descriptors import unit
from facequorum.experts.matching import index as index_module
from facequorum.experts.matching.index import Entry, Query, TemplateIndex
from facequorum.experts.matching.matcher import Matcher
from facequorum.experts.matching.normalisation import fit_normaliser
from facequorum.experts.registry import ExpertSpec
from facequorum.server.search.index import GalleryIndex
from facequorum.server.search.pool import LocalPool
from facequorum.server.search.search import Search
from tools.testkit.processes import wait_for

SYNTHETIC = 20
ROWS = unit(np.random.default_rng(0).normal(size=(1500, 16))).astype(np.float32)


class Lookup(Expert):
    """A face is a row number."""

    name, compared = "lookup", 0

    def describe(self, faces):
        return ROWS[list(faces)]

    def compare(self, features, templates):
        self.compared += len(features) * len(templates)
        return super().compare(features, templates)


class Noisy(Lookup):
    name = "noisy"

    def compare(self, features, templates):
        return super().compare(features[:, :8], templates[:, :8])


def index_of(people, cohort):
    index = TemplateIndex(expert := Lookup({}), fit_normaliser(expert, range(SYNTHETIC)))
    index.upsert({Entry(slot, 1): ROWS[slot] for slot in people})
    for slot in cohort:
        index.add_to_cohort(Entry(slot, 1), ROWS[slot])
    return index


def scan(index):
    return index.scan(ROWS[-3:], Query(version=10**6))


@given(st.lists(st.tuples(st.sampled_from(["enrol", "join", "remove"]), st.integers(SYNTHETIC, SYNTHETIC + 12))))
def test_after_any_changes_scores_are_those_of_a_new_index(changes):
    index, people, cohort, entries = index_of((), ()), {}, set(), {}
    for version, (change, slot) in enumerate(changes, 1):
        if change == "enrol":
            entries[slot] = people.setdefault(slot, Entry(slot, version))
            index.upsert({people[slot]: ROWS[slot]})
        elif change == "join" and slot in entries:  # perhaps too late: the person may have been removed
            index.add_to_cohort(entries[slot], ROWS[slot])
            cohort |= {slot} & people.keys()
        elif change == "remove" and slot in people:
            index.remove(people.pop(slot))
            cohort.discard(slot)
        scan(index)
    np.testing.assert_allclose(scan(index).scores, scan(index_of(people, cohort)).scores, atol=1e-4)


@pytest.mark.parametrize(("slot", "share"), [(100, 0.1), (900, 0.0)], ids=["in the cohort", "outside it"])
def test_forgetting_works_out_few_cohort_means_again(slot, share):
    index = index_of(range(SYNTHETIC, 1000), range(SYNTHETIC, SYNTHETIC + 256))

    def comparisons(work):
        index.expert.compared = 0
        work()
        return index.expert.compared

    from_nothing, usual = comparisons(lambda: scan(index)), comparisons(lambda: scan(index))
    assert comparisons(lambda: (index.remove(Entry(slot, 1)), scan(index))) <= usual + share * from_nothing


def test_a_scan_returns_only_its_best_and_the_shortlist_still_has_true_scores(monkeypatch):
    pool = LocalPool({kind.name: ExpertSpec(kind, {}) for kind in (Lookup, Noisy)}, range(SYNTHETIC))
    people = {str(row): dict.fromkeys(pool.specs, ROWS[row]) for row in range(SYNTHETIC, 400)}
    index, probes = GalleryIndex.empty(pool, SYNTHETIC).upsert(people), [30, 31, 1499]

    def search(**options):
        table = Search(index, probes, np.zeros((len(probes), 1)), **options).run(list(pool.specs))
        return [
            dict(zip(*pair, strict=True)) for pair in zip(table.people, table.scores.transpose(0, 2, 1), strict=True)
        ]

    everyone, usual = search(length=len(people)), search()
    monkeypatch.setattr(index_module, "MAX_CANDIDATES", 20)
    assert pool.scan({"lookup": None}, probes, Query(1), False, False)["lookup"].scores.shape == (3, SYNTHETIC + 20)
    for found, truth, expected in zip(search(claim="399"), everyone, usual, strict=True):
        assert list(found)[:2] == ["399", next(iter(expected))]
        np.testing.assert_allclose(list(found.values()), [truth[person] for person in found], atol=1e-4)


def test_a_search_waits_for_only_one_step_of_a_long_enrolment():
    class Costly(Lookup):
        cost = 1000

        def describe(self, faces):
            if isinstance(faces[0], Face):
                described.append(faces[0].row)
                wait_for(lambda: len(described) > 1 or len(matcher.lock._queue) == 2)
                return ROWS[[face.row for face in faces]]
            return super().describe(faces)

    class Face:
        domain = 0

        def __init__(self, row):
            self.row = row

    described, matcher = [], Matcher(Costly({}), range(SYNTHETIC))
    enrolment = threading.Thread(target=matcher.make_templates, args=[[[Face(row) for row in range(100, 105)]]])
    enrolment.start()
    wait_for(lambda: described)
    with matcher.lock:
        matcher.scan([Face(7), Face(8)], Query(1))
    enrolment.join()
    assert described == [100, 7, 8, 101, 102, 103, 104]


def test_a_wrapper_has_every_trait_of_its_expert():
    class Wrapper(ExpertWrapper):
        describe = Lookup.describe

    traits = {name: object() for name in ("name", "scans", "competes", "synthetic", "cost", "stage", "impostor_score")}
    wrapper = Wrapper(type("Odd", (Lookup,), traits)({}))
    assert {name: getattr(wrapper, name) for name in traits} == traits
