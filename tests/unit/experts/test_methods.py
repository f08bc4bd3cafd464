"""The papers' methods, each against its definition or another implementation."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Lasso

from facequorum.experts.adaptation import transfer
from facequorum.experts.adaptation.domains import find_domains, pose_likelihoods
from facequorum.experts.adaptation.pose_models import PoseModels
from facequorum.experts.adaptation.synthesis import Synthesiser, turned
from facequorum.experts.descriptors import unit
from facequorum.experts.methods import hmm, src
from facequorum.experts.methods.svm import Svm
from facequorum.server.search.camera_threshold import camera_shift
from facequorum.vision import assess
from facequorum.vision.degrade import shrink
from facequorum.vision.head import Head
from facequorum.vision.pose import MEAN_POINTS, Pose, pose_of, rotation


@pytest.fixture(scope="module")
def head(background):
    return Head(background.head)


@pytest.fixture(scope="module")
def from_the_side(head, probes):
    """By person, two photos as a camera high on a wall would give them."""
    rng = np.random.default_rng(0)

    def seen(face):
        return assess(shrink(turned(head, head.fit(face.crop, face.landmarks), Pose(45, 20)), rng, 32), 32)

    return {person: [seen(probe.portrait) for probe in own[-2:]] for person, own in probes.items()}


@given(st.floats(-85, 85), st.floats(-50, 50), st.floats(-3, 3))
def test_pose_is_recovered_whatever_the_roll(yaw, pitch, roll):
    landmarks = MEAN_POINTS @ rotation(yaw, pitch)[:2].T @ [1, 1j] * 0.7 * np.exp(1j * roll) + 40
    assert pose_of(landmarks) == pytest.approx((yaw, pitch), abs=1e-3)


def test_rendering_a_face_at_its_own_pose_gives_it_back(head, probes):
    face = probes["s5"][0].portrait
    bust = head.fit(face.crop, face.landmarks)

    def likeness(pose):
        return np.corrcoef(*(crop[44:112, 34:94].ravel() for crop in (turned(head, bust, pose), face.crop)))[0, 1]

    assert likeness(pose_of(face.landmarks)) > 0.9 > likeness(Pose(50, 0))


def test_conditions_cluster_by_pose_and_synthesis_imitates_them(head, background, probes, from_the_side):
    frontal, side = [own[0].portrait for own in probes.values()], [f for own in from_the_side.values() for f in own]
    dim = [assess(face.crop // 3, 32) for face in side]
    domains = find_domains(frontal + dim)
    overhead = [domain for domain in domains if domain.pose[0] > 30]
    assert sum(domain.share for domain in overhead) == pytest.approx(2 / 3, abs=0.05)
    (made,) = Synthesiser(head, overhead[:1], background.population.clear_faces).synthesise(frontal[:1])
    assert pose_of(made.landmarks) == pytest.approx(overhead[0].pose, abs=10)
    assert made.crop[44:112, 34:94].mean() < 0.55 * frontal[0].crop[44:112, 34:94].mean()
    assert made.conditions.blur > frontal[0].conditions.blur + 0.3
    assert sum(p for p, d in zip(pose_likelihoods(made, domains), domains, strict=True) if d.pose[0] > 30) > 0.95


def test_pose_models_recognise_turned_faces_better(head, background, probes, from_the_side):
    side = [face for own in from_the_side.values() for face in own]
    plain, domains = Svm(background.sections["svm"]), find_domains(side)
    synthesiser = Synthesiser(head, domains, background.population.clear_faces)

    def margin(expert, album):
        templates = np.stack([expert.enroll(expert.describe(album(own[0].portrait))) for own in probes.values()])
        scores = expert.compare(expert.describe(side), templates)
        return ((scores[np.arange(len(side)), np.arange(len(side)) // 2] - scores.mean(1)) / scores.std(1)).mean()

    posed = margin(PoseModels(plain, domains), lambda still: [still, *synthesiser.synthesise([still])])
    assert posed > margin(plain, lambda still: [still]) + 0.1


@pytest.mark.parametrize("term", ["pca", "lda", "divergence"])
def test_transfer_gradients_equal_finite_differences(term):
    rng = np.random.default_rng(0)
    source, target, basis = rng.normal(size=(20, 6)), rng.normal(1, 2, (15, 6)), rng.normal(size=(6, 3))
    objective = {
        "pca": transfer.pca_objective(np.cov(source.T)),
        "lda": transfer.lda_objective(np.cov(source.T), np.cov(target.T)),
        "divergence": transfer.divergence(source, target, 1.5),
    }[term]
    steps = 1e-6 * np.eye(basis.size).reshape(-1, *basis.shape)
    numeric = [(objective(basis + step)[0] - objective(basis - step)[0]) / 2e-6 for step in steps]
    np.testing.assert_allclose(objective(basis)[1].ravel(), numeric, rtol=1e-5, atol=1e-9)


def test_transfer_turns_away_from_what_sets_the_target_apart():
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(2, 200, 5)) * [1.3, 1.2, 1.1, 1, 1]
    target = target + np.array([4, 0.5, 0, 0, 1])
    basis = transfer.transfer(transfer.pca_objective(np.cov(source.T)), np.eye(5, 2), source, target, 0.5)
    np.testing.assert_allclose(basis.T @ basis, np.eye(2), atol=1e-9)
    assert np.linalg.norm((target - source).mean(0) @ basis) < 1


def test_group_lasso_with_single_atoms_is_the_lasso():
    rng = np.random.default_rng(0)
    atoms, probe = unit(rng.normal(size=(30, 20))), unit(rng.normal(size=(1, 20)))
    theirs = Lasso(0.1 / 20, fit_intercept=False, tol=1e-10).fit(atoms.T, probe[0]).coef_
    np.testing.assert_allclose(src.group_lasso(atoms, np.arange(30), probe, 0.1, 400)[0], theirs, atol=1e-3)


def test_group_lasso_keeps_or_drops_whole_blocks():
    atoms, blocks = unit(np.random.default_rng(0).normal(size=(24, 60))), np.arange(8).repeat(3)
    (code,) = src.group_lasso(atoms, blocks, unit(atoms[6:8].sum(0, keepdims=True)), 0.2)
    assert ((code != 0) == (blocks == 2)).all()


def test_src_rejects_a_code_that_is_spread(background, probes):
    expert = src.Src(background.sections["src"])
    stills = expert.describe([own[0].portrait for own in probes.values()])
    templates = np.stack([expert.enroll(still[None]) for still in stills])
    everyone = np.append(unit(stills[:, :-1].sum(0)), 0).astype(np.float32)
    one, spread = expert.compare(np.stack([stills[3], everyone]), templates)
    assert (one.argmax(), one.max() > 0.9, spread.max()) == (3, True, 0)
    assert src.concentration(np.array([[0, 2.0, 0], [1, 1, 1], [0, 0, 0]])) == pytest.approx([1, 0, 0])


@given(st.integers(0, 999))
def test_viterbi_finds_the_best_of_all_paths(seed):
    emissions = np.random.default_rng(seed).normal(size=(7, 4, 1))
    paths = [np.searchsorted(moves, np.arange(7), "right") for moves in combinations(range(1, 7), 3)]
    likelihoods = [emissions[np.arange(7), path, 0].sum() for path in paths]
    best = hmm.viterbi(emissions)
    assert best[-1, -1, 0] == pytest.approx(max(likelihoods))
    assert hmm.trace(best)[:, 0].tolist() == paths[np.argmax(likelihoods)].tolist()


def test_the_hmm_follows_a_face_that_has_slipped(background, probes):
    expert, face = hmm.Hmm(background.sections["hmm"]), probes["s5"][0].portrait
    features = expert.describe([face, replace(face, crop=np.roll(face.crop, 5, 0)), probes["s6"][0].portrait])
    still, slipped = (expert.align(row.reshape(hmm.ROWS, hmm.COLUMNS, -1)) for row in features[:2])
    assert slipped.mean() < still.mean()  # lower rows are now in earlier states
    own, moved, other = expert.compare(features, expert.enroll(features[:1])[None])[:, 0]
    assert own > moved > other


@pytest.mark.parametrize(("shift", "enrolled"), [(0, 0), (2, 0), (-1, 0), (0, 60), (2, 60)])
def test_a_cameras_threshold_keeps_its_rate_with_enrolled_people_in_the_footage(shift, enrolled):
    """The share of strangers named is never above the 1% allowed, and on average is not needlessly far below it."""

    def strangers_named(seed):
        rng = np.random.default_rng(seed)
        later, footage = (shift - np.log10(rng.random(count)) for count in (50_000, 300 - enrolled))
        footage = np.append(footage, rng.uniform(1, 3, enrolled // 2) + shift)
        return np.mean(later - camera_shift(footage, len(footage), enrolled // 2) > 2)

    rates = [strangers_named(seed) for seed in range(20)]
    assert max(rates) <= 0.01
    assert np.mean(rates) > 0.002
    assert min(rates) > (0.001 if enrolled else 0.002)
