"""The embedding expert gives the pretrained network's own features, however it speeds the network up."""

import cv2
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from facequorum import vision
from facequorum.experts import Embedding
from facequorum.experts.descriptors import unit
from facequorum.experts.methods import embedding
from facequorum.experts.methods.prelu import has_prelu, replace_prelu
from facequorum.experts.methods.realignment import realignment
from facequorum.vision.geometry import FIVE_POINTS, Similarity, mirror
from facequorum.vision.runtime import open_session


@pytest.fixture(scope="module")
def training_faces(shared, models):
    """News photos, and faces in hard light, on which 8-bit arithmetic does worst."""
    detector = vision.open_detector(models.detector)

    def faces(paths, cropped):
        found = (vision.find_faces(vision.load(path), detector, cropped) for path in paths)
        return [vision.assess(own[0].crop) for own in found if own]  # a photo that is almost black may have none

    return [
        faces(sorted(shared.glob("data/lfw/train/*/*"))[::200], False),
        faces(sorted(shared.glob("data/yale_b/train/*/*"))[::17], True),
    ]


def drift_after_warm_up(embedder, background, groups):
    """For each group of faces, the squared error as a share of the squared distance between different faces."""
    expert = Embedding(embedder.arrays())
    before = [expert.glance(faces) for faces in groups]
    expert.warm_up(background.population.clear_faces)
    return [
        ((expert.glance(faces) - exact) ** 2).sum(1).mean() / (2 * exact.var(0).sum())
        for faces, exact in zip(groups, before, strict=True)
    ]


def test_sface_gives_the_features_that_opencv_gets_from_it(models_folder, models, background, training_faces):
    expert, theirs = Embedding(models.embedder.arrays()), cv2.FaceRecognizerSF.create(models_folder / "sface.onnx", "")
    expert.warm_up(background.population.clear_faces)
    row = np.array([[0, 0, 128, 128, *FIVE_POINTS.view(float), 1]], np.float32)
    for face in (face for faces in training_faces for face in faces[::4]):
        expected = unit(theirs.feature(theirs.alignCrop(np.ascontiguousarray(face.crop[..., ::-1]), row))[0])
        np.testing.assert_allclose(expert.embed(face.crop), expected, atol=1e-3)


@pytest.fixture(scope="module")
def fronts_and_profiles(shared, models):
    detector, people = vision.open_detector(models.detector), sorted(shared.glob("data/london/*/"))[:8]

    def face(path):
        return vision.assess(vision.find_faces(vision.load(path), detector)[0].crop)

    fronts = [face(person / "neutral_front.jpg") for person in people]
    sides = ["left", "right"] * 4
    return fronts, [face(person / f"smiling_{side}_profile.jpg") for person, side in zip(people, sides, strict=True)]


def test_realigning_brings_a_profile_nearer_to_its_frontal_photo(models, fronts_and_profiles, monkeypatch):
    expert, (fronts, profiles) = Embedding(models.embedder.arrays()), fronts_and_profiles
    enrolled = expert.glance(fronts)

    def leads():
        """For each of the two views, by how much the right person's cosine exceeds everyone's."""
        first = expert.glance(profiles)
        cosines = [view @ enrolled.T for view in (first, expert.look_again(profiles, 0 * first))]
        return np.array([each.diagonal().mean() - each.mean() for each in cosines])

    realigned = leads()
    monkeypatch.setattr(embedding, "realignment", lambda landmarks: Similarity(1))
    assert (realigned > leads() + 0.02).all()


def test_realigning_treats_left_and_right_alike(fronts_and_profiles):
    for face in fronts_and_profiles[1]:
        moved, mirrored = (realignment(points)(points) for points in (face.landmarks, mirror(face.landmarks)))
        np.testing.assert_allclose(mirror(moved), mirrored, atol=1e-3)


def test_a_frontal_face_is_not_realigned(fronts_and_profiles):
    assert all(realignment(face.landmarks) == Similarity(1) for face in fronts_and_profiles[0])


def test_a_quantised_copy_that_is_used_agrees_on_real_faces(standin_models, background, training_faces):
    assert all(0 < drift < 0.02 for drift in drift_after_warm_up(standin_models.embedder, background, training_faces))


def test_a_quantised_copy_that_disagrees_is_not_used(standin_models, background, training_faces, monkeypatch):
    monkeypatch.setattr(embedding, "MAX_DRIFT", 1e-6)
    assert drift_after_warm_up(standin_models.embedder, background, training_faces[:1]) == [0]


def test_every_prelu_of_sface_is_rewritten(models):
    model = onnx.load_from_string(models.embedder.network)
    assert has_prelu(model)
    replace_prelu(model)
    assert not has_prelu(model)


@pytest.mark.parametrize(
    ("shape", "slope_shape", "rewritten"),
    [
        ((1, 4, 4, 4), (4, 1, 1), True),
        ((1, 4, 4, 4), (1, 4, 1, 1), True),
        ((1, 4, 4, 4), (1,), False),
        ((1, 4, 4, 4), (4,), False),
        ((4, 4, 4), (4, 1, 1), False),
        ((1, 4), (4,), False),
    ],
)
def test_rewriting_a_prelu_keeps_its_output(shape, slope_shape, rewritten):
    rng = np.random.default_rng(0)
    inputs, slope = (rng.normal(size=size).astype(np.float32) for size in (shape, slope_shape))
    nodes = [helper.make_node("Neg", ["x"], ["hidden"]), helper.make_node("PRelu", ["hidden", "slope"], ["y"])]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name in "xy")
    graph = helper.make_graph(nodes, "test", [x], [y], [numpy_helper.from_array(slope, "slope")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    replace_prelu(model)
    assert has_prelu(model) != rewritten
    (outputs,) = open_session(model.SerializeToString()).run(None, {"x": inputs})
    np.testing.assert_allclose(outputs, np.where(inputs < 0, -inputs, -inputs * slope), atol=1e-5)
