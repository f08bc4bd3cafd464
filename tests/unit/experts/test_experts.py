import cv2
import numpy as np
import pytest
from sklearn.svm import LinearSVC
from thumbnail_expert import Thumbnail

from facequorum.experts import Background, Embedding, check_expert, installed_experts, specs
from facequorum.experts.background.model import SHIPPED
from facequorum.experts.descriptors import dct_mod2, unit
from facequorum.experts.methods import convnet, eesvm, egm, gmm


def test_ten_experts_are_installed():
    assert " ".join(k.name for k in installed_experts()) == "convnet eesvm egm eigenface fisherface gmm hmm mlp src svm"


def test_an_older_background_model_is_refused_with_the_upgrade_step(background, tmp_path):
    Background({"committee": background.sections["committee"]}).save(tmp_path / "older.npz")
    with pytest.raises(ValueError, match="background train"):
        Background.load(tmp_path / "older.npz")


def test_a_new_convnet_file_changes_the_template_key(background, tmp_path, monkeypatch):
    before = specs(background)["convnet"].key
    (tmp_path / "convnet.onnx").write_bytes(convnet.MODEL.read_bytes() + b"retrained")
    monkeypatch.setattr(convnet, "MODEL", tmp_path / "convnet.onnx")
    assert specs(background)["convnet"].key != before


@pytest.mark.parametrize("kind", installed_experts())
def test_the_contract(kind):
    check_expert(kind)


def test_the_embedding_expert_keeps_the_contract(models):
    check_expert(Embedding, models.embedder.arrays())


class LeansOnTheBatch(Thumbnail):
    def describe(self, faces):
        rows = super().describe(faces)
        return unit(rows - 0.3 * rows.mean(0))


class KeepsTheFirstPhoto(Thumbnail):
    def enroll(self, features):
        return features[0] + 30 * (features[0] - features[-1])


class Backwards(Thumbnail):
    def compare(self, features, templates):
        return -super().compare(features, templates)


@pytest.mark.parametrize(
    ("kind", "rule"), [(LeansOnTheBatch, "in a batch"), (KeepsTheFirstPhoto, "order"), (Backwards, "scores highest")]
)
def test_the_contract_catches_a_faulty_expert(kind, rule):
    check_expert(Thumbnail)
    with pytest.raises(AssertionError, match=rule):
        check_expert(kind)


def test_graph_nodes_move_when_it_pays_and_only_then():
    likeness = np.zeros((2, egm.NODES, len(egm.MOVES)), np.float32)
    likeness[:, :, egm.AT_REST] = 0.1
    inner = 3 * egm.COLUMNS + 4
    likeness[:, inner, egm.AT_REST + 1] = [1.0, 0.1 + 3 * egm.STIFFNESS]  # moving one step stretches four edges
    scores, moves = egm.match(likeness)
    assert np.argwhere(moves != egm.AT_REST).tolist() == [[0, inner]]
    np.testing.assert_allclose(scores, [0.1 + (0.9 - 4 * egm.STIFFNESS) / egm.NODES, 0.1], rtol=1e-5)


def test_graph_nodes_move_on_real_faces(background, probes):
    expert = egm.Egm(background.sections["egm"])
    still, probe = expert.describe([face.portrait for face in probes["s5"][:2]])
    likeness = np.einsum(
        "nj,nmj->nm", expert.enroll(still[None]).reshape(egm.NODES, -1), probe.reshape(egm.NODES, -1, egm.JET)
    )
    (score,), (moves,) = egm.match(likeness[None])
    assert len(set(moves)) > 1
    assert score > likeness.mean(0).max()


def test_exemplar_svms_equal_liblinear():
    points = unit(np.random.default_rng(0).normal(size=(3, 60, 10))).astype(np.float32)
    for machine, weights in zip(points, eesvm.train_exemplars(points[:, 0], points[:, 1:])[0], strict=True):
        costs = {True: eesvm.POSITIVE_COST, False: eesvm.NEGATIVE_COST}
        theirs = LinearSVC(class_weight=costs, tol=1e-8).fit(machine, np.arange(60) == 0)
        np.testing.assert_allclose(weights, [*theirs.coef_[0], *theirs.intercept_], atol=1e-3)


def test_dct_mod2_matches_its_definition():
    view = np.random.default_rng(0).random((16, 16), np.float32)
    spectra = {(y, x): cv2.dct(view[y : y + 8, x : x + 8]) for y in (0, 4, 8) for x in (0, 4, 8)}
    ((found,),) = dct_mod2(view, block=8, step=4, coefficients=6)
    first, next_three = ([0, 0, 1], [0, 1, 0]), ([2, 1, 0], [0, 1, 2])
    across, down = (spectra[4, 8] - spectra[4, 0]) / 2, (spectra[8, 4] - spectra[0, 4]) / 2
    np.testing.assert_allclose(found, [*across[first], *down[first], *spectra[4, 4][next_three]], atol=1e-5)


def test_map_adaptation_raises_the_likelihood_of_its_face(background, probes):
    model, face = background.sections["gmm"], probes["s5"][0].portrait

    def log_likelihood(means):
        squares = ((gmm.blocks(face)[:, None] - means) ** 2 / model["variances"] + np.log(model["variances"])).sum(2)
        return np.logaddexp.reduce(np.log(model["priors"]) - squares / 2, axis=1).mean()

    adapted = model["means"] + gmm.UniversalModel(model).adaptation(face) * np.sqrt(model["variances"])
    assert log_likelihood(adapted) > log_likelihood(model["means"]) + 1


def test_the_shipped_background_is_small_and_holds_no_pickle():
    assert SHIPPED.stat().st_size <= 25_000_000
    with np.load(SHIPPED, allow_pickle=False) as file:
        assert all(file[key].dtype != object for key in file)


def test_a_pickle_is_refused_as_a_background(tmp_path):
    np.savez(tmp_path / "bad.npz", **{"file/format": 1, "svm/basis": np.array([print], object)})
    with pytest.raises(ValueError, match="not a usable background"):
        Background.load(tmp_path / "bad.npz")
