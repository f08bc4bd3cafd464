"""Scores are error rates, whatever the faces' conditions, the embedder or the experts that are asked."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from facequorum import vision
from facequorum.experts import Background, ExpertSpec
from facequorum.server.recognition.requests import Probe
from facequorum.server.search.conditions import conditions_of
from facequorum.server.search.quality import photo_qualities
from facequorum.server.search.search import Search
from facequorum.v1 import committee_pb2 as pb
from facequorum.vision import degrade
from tools.testkit.embedders import SFACE, STANDIN, models_of, useless_embedder


def enrol(engine, probes, people=10):
    for name in list(probes)[:people]:
        engine.add(name, probes[name][:1], force=True)
    return engine


def table_of(engine, faces):
    portraits = [face.portrait for face in faces]
    return Search(engine.gallery.read().index, portraits, conditions_of(portraits)).run(engine.experts)


def fused(engine, table, claims=False, gate=pb.GATE_KIND_NETWORK):
    return engine.fusion.fuse(engine.fusion.terms(table, gate), table, claims)


def changed(probe, change):
    """Every face gets the very same change."""
    return Probe(vision.assess(change(probe.portrait.crop, np.random.default_rng(1))), probe.box, probe.size)


@pytest.mark.parametrize("gate", [pb.GATE_KIND_NETWORK, pb.GATE_KIND_STATIC])
def test_a_client_that_merges_the_ballots_gets_the_error_rate_models_scores(open_engine, probes, gate):
    engine, faces = enrol(open_engine(), probes, 5), [own[-1] for own in probes.values()]
    merged = [[c.score for c in d.candidates] for d in engine.decide(faces, all_votes=True, gate=gate)]
    np.testing.assert_allclose(merged, -np.sort(-fused(engine, table_of(engine, faces), gate=gate).scores), atol=1e-3)


@pytest.mark.parametrize("with_embedder", [False, True])
def test_strangers_with_the_same_covering_or_blur_are_not_accepted(open_engine, probes, request, with_embedder):
    false_claims = []
    for change in (degrade.cover_eyes, degrade.cover_mouth, degrade.defocus, degrade.infrared):
        engine = open_engine(change.__name__, request.getfixturevalue("models").embedder if with_embedder else None)
        alike = {name: [changed(probe, change) for probe in own[:4]] for name, own in probes.items()}
        enrol(engine, {name: own for name, own in alike.items() if not own[0].veto}, 16)
        table = table_of(engine, [face for own in alike.values() for face in own[1:]])
        names = np.array([[engine.gallery.snapshot.by_id[person].name for person in row] for row in table.people])
        scores = fused(engine, table, claims=True).scores
        accepted, is_true = scores >= 3, names == np.repeat(list(alike), 3)[:, None]
        assert accepted[is_true].mean() > 0.3
        false_claims += accepted[~is_true].tolist()
    assert np.mean(false_claims) <= 0.002


@pytest.mark.parametrize("kind", [None, STANDIN, SFACE])
def test_a_larger_gallery_needs_a_closer_match(open_engine, probes, request, kind):
    if kind:
        request.getfixturevalue("shared")
    engine = enrol(open_engine(embedder=models_of(kind).embedder), probes, 1)
    table = table_of(engine, probes["s5"][:1] * 400)
    table = replace(table, scores=table.scores + np.linspace(0, 15, 400)[:, None, None])  # ever closer matches
    named = [(fused(engine, replace(table, gallery_size=10**n)).scores >= 2).sum() for n in range(7)]
    assert (np.diff(named) < 0).all()


def test_an_experts_confidence_is_about_how_often_it_is_right(open_engine, probes):
    engine = enrol(open_engine(), probes, len(probes) // 2)
    shown = [(name, face) for name, own in probes.items() for face in own[1:4]]
    decisions = engine.decide([face for _, face in shown], all_votes=True)
    votes = [
        (v.confidence, v.choice.name == name) for (name, _), d in zip(shown, decisions, strict=True) for v in d.votes
    ]
    confidences, right = np.transpose(votes)
    assert right[confidences > 0.9].mean() > 0.9
    assert right[confidences < 0.2].mean() < 0.2


def test_the_fitted_embedders_are_told_apart_by_their_behaviour(open_engine, probes, shared):
    found = []
    for kind in (STANDIN, SFACE):
        engine = enrol(open_engine(kind, models_of(kind).embedder), probes, 1)
        measured = table_of(engine, probes["s1"][:1]).measurements["embedding"]
        found.append([tuning.was_fitted_with(measured) for tuning in engine.fusion.tunings])
    assert found == [[False, True, False], [False, False, True]]


def test_an_embedder_that_knows_nothing_inherits_no_trust(open_engine, probes):
    engine, names = enrol(open_engine(embedder=useless_embedder()), probes), list(probes)
    known = [(name, d) for name in names[:10] for d in engine.decide(probes[name][1:4], all_votes=True)]
    assert np.mean([v.weight for _, d in known for v in d.votes if v.expert == "embedding"]) < 0.05
    assert np.mean([d.person.name == name for name, d in known]) > 0.5
    assert np.mean([d.HasField("person") for name in names[10:] for d in engine.decide(probes[name])]) <= 0.02


def test_the_example_expert_alone_names_some_people_and_few_strangers(open_engine, probes, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path(__file__).parents[3] / "docs/examples/own_expert")])
    from thumbnail_expert import Thumbnail

    engine = open_engine(awaited=["thumbnail"])
    engine.add_expert(ExpertSpec(Thumbnail, {}))
    names, enrolled = list(probes), enrol(engine, probes)

    def named(people):
        table = table_of(enrolled, [face for name in people for face in probes[name][1:5]]).of(["thumbnail"])
        return (fused(engine, table).scores.max(1) >= 2).mean()

    assert named(names[:10]) > 0
    assert named(names[10:]) <= 0.05


def test_a_rate_that_was_never_measured_is_marked(open_engine, probes):
    engine = enrol(open_engine(), probes, 2)
    (first, second), lowest = list(probes)[:2], engine.fusion.lowest_rate
    engine.update(second, {"false_alarm_rate": lowest / 2})
    assert [d.extrapolated for d in engine.decide([probes[first][1], probes[second][1]])] == [False, True]
    assert not engine.decide(probes[first][1:2], claimed_name=first)[0].extrapolated


def test_a_poor_photo_counts_for_less(probes, background):
    clear = [own[0] for own in probes.values()]
    usual = photo_qualities([probe.portrait for probe in clear], background)
    for change in (degrade.cover_eyes, degrade.cover_mouth, degrade.defocus):
        assert (photo_qualities([changed(probe, change).portrait for probe in clear], background) < usual).all()


def test_a_released_background_model_opens_with_its_own_experts(background, tmp_path, caplog):
    dropped = ("population", "quality")
    sections = {name: own for name, own in background.sections.items() if name not in dropped}
    Background(sections | {"hmm": {"own": np.ones(1)}, "committee": {"strangers0": np.ones(1)}}).save(tmp_path / "old")
    opened = Background.load(tmp_path / "old").sections
    assert (list(opened["hmm"]), opened["committee"].keys()) == (["own"], background.sections["committee"].keys())
    assert opened.keys() == background.sections.keys()
    assert "background train" in caplog.text
