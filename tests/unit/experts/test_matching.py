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
from facequorum.experts.matching.normalisation import ScoreNormaliser
from facequorum.experts.matching.references import cached_references, describe_population
from facequorum.experts.registry import ExpertSpec
from facequorum.server.search.conditions import WIDTH
from facequorum.server.search.index import GalleryIndex
from facequorum.server.search.pool import LocalPool
from facequorum.server.search.search import Search
from tools.testkit.processes import wait_for

REFERENCES = 30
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


class Rows:
    """A reference population of row numbers."""

    clear_faces, digest = range(REFERENCES), "rows"

    def __len__(self):
        return REFERENCES

    def faces(self, start, stop):
        return range(start, stop)

    def related(self):
        return np.eye(REFERENCES, dtype=bool)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path


def index_of(people):
    index = TemplateIndex(expert := Lookup({}), ScoreNormaliser(expert, describe_population(expert, Rows())))
    index.upsert({Entry(slot, 1): ROWS[slot] for slot in people})
    return index


def scan(index):
    return index.scan(ROWS[-3:], Query(version=10**6))


@given(st.lists(st.tuples(st.booleans(), st.integers(REFERENCES, REFERENCES + 12))))
def test_after_any_changes_scores_are_those_of_a_new_index(changes):
    index, people = index_of(()), {}
    for version, (enrols, slot) in enumerate(changes, 1):
        if enrols:
            index.upsert({people.setdefault(slot, Entry(slot, version)): ROWS[slot]})
        elif slot in people:
            index.remove(people.pop(slot))
        scan(index)
    np.testing.assert_allclose(scan(index).scores, scan(index_of(people)).scores, atol=1e-4)


@given(st.sets(st.integers(101, 1400), max_size=60))
def test_other_people_in_the_gallery_never_raise_a_score(others):
    assert (scan(index_of([100, *others])).scores[:, 0] <= scan(index_of([100])).scores[:, 0] + 1e-5).all()


def test_forgetting_works_out_no_cohort_mean_again():
    index = index_of(range(REFERENCES, 1000))

    def comparisons(work):
        index.expert.compared = 0
        work()
        return index.expert.compared

    assert comparisons(lambda: (index.remove(Entry(100, 1)), scan(index))) <= comparisons(lambda: scan(index))


def test_references_are_cached_and_made_again_if_the_file_or_the_expert_is_not_right(cache):
    class Changed(Lookup):
        def describe(self, faces):
            return -super().describe(faces)

    def is_described(kind):
        references = cached_references(expert := kind({}), Rows(), "key")
        np.testing.assert_array_equal(references.features, expert.describe(range(REFERENCES)))
        return expert.compared > 0

    assert [is_described(kind) for kind in (Lookup, Lookup, Changed, Changed)] == [True, False, True, False]
    (path,) = cache.rglob("*.npz")
    path.write_bytes(path.read_bytes()[:500])
    assert [is_described(Changed), is_described(Changed)] == [True, False]


def test_an_expert_works_where_nothing_can_be_cached(cache, caplog):
    (cache / "facequorum").touch()
    assert len(cached_references(Lookup({}), Rows(), "key").templates) == REFERENCES
    assert "cannot be cached" in caplog.text


def test_a_scan_returns_only_its_best_and_the_shortlist_still_has_true_scores(monkeypatch):
    pool = LocalPool({kind.name: ExpertSpec(kind, {}) for kind in (Lookup, Noisy)}, Rows())
    people = {str(row): dict.fromkeys(pool.specs, np.pad(ROWS[row], (0, WIDTH + 1))) for row in range(REFERENCES, 400)}
    index, probes = GalleryIndex.empty(pool).upsert(people), [30, 31, 1499]

    def search(**options):
        table = Search(index, probes, np.zeros((len(probes), 1)), **options).run(list(pool.specs))
        return [
            dict(zip(*pair, strict=True)) for pair in zip(table.people, table.scores.transpose(0, 2, 1), strict=True)
        ]

    everyone, usual = search(length=len(people)), search()
    monkeypatch.setattr(index_module, "MAX_CANDIDATES", 20)
    assert pool.scan({"lookup": None}, probes, Query(1), False, False)["lookup"].scores.shape == (3, 20)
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
        domain, weight = 0, 1

        def __init__(self, row):
            self.row = row

    described, matcher = [], Matcher(Costly({}), Rows())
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

    traits = {name: object() for name in ("name", "scans", "competes", "synthetic", "cost", "stage", "pretrained")}
    wrapper = Wrapper(type("Odd", (Lookup,), traits)({}))
    assert {name: getattr(wrapper, name) for name in traits} == traits
