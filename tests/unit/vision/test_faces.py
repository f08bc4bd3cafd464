import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter
from hypothesis import given
from hypothesis import strategies as st
from more_itertools import sliced

from facequorum import vision
from facequorum.vision import degrade, faces, noise, refiner
from facequorum.vision.geometry import MEAN_SHAPE, Similarity, mirror, turn
from facequorum.vision.tracks import Tracker
from facequorum.vision.video import Frame
from tools.testkit.noise import noise_picture


@pytest.fixture(params=["spotter", "yunet"])
def detector(request):
    return vision.open_detector(request.getfixturevalue("models").detector if request.param == "yunet" else b"")


def find(pixels, detector, **options):
    return vision.find_faces(vision.load(pixels), detector, **options)


def scene(*placed):
    """Each is a photo, its enlargement, and its corner."""
    canvas = np.full((480, 640, 3), 50, np.uint8)
    for photo, scale, x, y in placed:
        pixels = cv2.resize(vision.load(photo).pixels, None, fx=scale, fy=scale)
        canvas[y : y + pixels.shape[0], x : x + pixels.shape[1]] = pixels
    return canvas


def difference(one, other):
    return np.abs(one.crop[40:112, 32:96].astype(int) - other.crop[40:112, 32:96]).mean()


def test_every_orl_face_is_found_once(orl, detector):
    assert {len(find(photo, detector)) for photos in orl.values() for photo in photos} == {1}


def test_both_detectors_give_the_same_crop(orl, models):
    spotter, yunet = vision.open_detector(b""), vision.open_detector(models.detector)
    assert np.mean([difference(*find(p[0], spotter), *find(p[0], yunet)) for p in orl.values()]) < 2


def test_yunet_agrees_with_opencv(shared, models):
    pixels = vision.load(shared / "data/lfw/train/Eric_Daze/Eric_Daze_0001.jpg").pixels
    theirs = cv2.FaceDetectorYN.create(str(shared / "models/face_detection_yunet_2023mar.onnx"), "", (250, 250))
    points = theirs.detect(np.ascontiguousarray(pixels[..., ::-1]))[1][0, 4:14].reshape(5, 2) @ [1, 1j]
    ours = vision.open_detector(models.detector).detect(pixels)[0].to_crop
    np.testing.assert_allclose(ours(points), Similarity.fit(points, vision.geometry.FIVE_POINTS)(points), atol=0.1)


@pytest.mark.parametrize("degrees", [-30, 15, 30])
def test_a_tilted_face_gives_the_upright_crop(orl, detector, degrees):
    upright = scene((orl["s5"][0], 2, 228, 128))
    tilted = cv2.warpAffine(upright, cv2.getRotationMatrix2D((320, 240), degrees, 1), (640, 480))
    assert difference(*find(tilted, detector), *find(upright, detector)) < 4


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_a_sideways_photo_gives_the_upright_crops_and_boxes_as_given(orl, detector, quarter_turns):
    for one, other in sliced([photos[0] for photos in orl.values()][:6], 2):
        upright = scene((one, 2.5, 200, 100), (other, 1, 10, 10))
        turned, to_turned = turn(upright, quarter_turns)
        for face, expected in zip(find(turned, detector), find(upright, detector), strict=True):
            assert difference(face, expected) < 4
            assert abs(face.box.centre - to_turned(expected.box.centre)) < 4
            assert (face.box.width > face.box.height) == (quarter_turns != 2)
        tight = (face := find(one, detector)[0]).crop[38:118, 28:100]
        for cropped in (False, True):
            assert difference(*find(turn(tight, quarter_turns)[0], detector, cropped=cropped), face) < 8


def test_a_clear_upright_photo_is_searched_once(orl, detector, monkeypatch):
    detect, searched = detector.detect, []
    monkeypatch.setattr(detector, "detect", lambda pixels: searched.append(pixels) or detect(pixels))
    for photos in orl.values():
        find(photos[0], detector)
    assert len(searched) == len(orl)


@pytest.mark.parametrize(("width", "height", "kind"), [(12_000, 1500, ".jpg"), (200, 40_000, ".bmp")])
def test_faces_of_100_pixels_in_a_very_wide_or_tall_picture(orl, detector, width, height, kind):
    pixels = np.full((height, width, 3), 50, np.uint8)
    corners = np.linspace((0, 0), (width - 120, height - 146), 9).astype(int)
    for (x, y), photos in zip(corners, orl.values(), strict=False):
        pixels[y : y + 146, x : x + 120] = cv2.resize(vision.load(photos[0]).pixels, (120, 146))
    found = sorted(find(cv2.imencode(kind, pixels)[1].tobytes(), detector), key=lambda face: abs(face.box.centre))
    np.testing.assert_allclose([face.box.centre for face in found], corners @ [1, 1j] + (60 + 80j), atol=25)


@pytest.mark.parametrize("side", [100, 2000])
def test_a_face_that_fills_the_frame(orl, detector, side):
    for photos in list(orl.values())[:8]:
        (face,) = find(photos[0], detector)
        selfie = cv2.resize(face.crop[38:118, 28:100], (side, side * 10 // 9))
        assert difference(*find(selfie, detector), face) < 8
        assert difference(*find(selfie, detector, cropped=True), face) < 8


@pytest.mark.parametrize("size", [(640, 480), (1920, 1080)])
def test_a_videos_search_finds_a_face_of_any_size_anywhere(orl, detector, size):
    rng = np.random.default_rng(0)
    for scale in np.linspace(1, 3.5, 16):
        face = cv2.resize(vision.load(orl["s5"][0]).pixels, None, fx=scale, fy=scale)
        pixels = np.full((*size[::-1], 3), 50, np.uint8)
        top, left = rng.integers(np.subtract(pixels.shape[:2], face.shape[:2]))
        pixels[top : top + face.shape[0], left : left + face.shape[1]] = face
        frame = Frame(av.VideoFrame.from_ndarray(pixels, "rgb24"), 0, 0, (VideoReformatter(), VideoReformatter()))
        assert len(Tracker(detector).update(frame)) == 1


def test_things_that_are_no_face(detector):
    rng = np.random.default_rng(0)
    static = [cv2.resize(rng.integers(0, 256, (n, n, 3), np.uint8), (320, 240)) for n in range(3, 240, 6)]
    odd = [np.zeros((1, 1, 3), np.uint8), np.full((3, 4000, 3), 255, np.uint8), np.full((200, 200, 3), 128, np.uint8)]
    assert [find(pixels, detector) for pixels in static + odd] == [[]] * 43


@pytest.mark.parametrize("cropped", [False, True])
def test_noise_is_no_face_by_a_wide_margin(cropped, monkeypatch):
    """Another processor changes a network's log-odds by hundredths, so a margin of 2 holds on all of them."""
    margins, rng, detector = [], np.random.default_rng(0), vision.open_detector(b"")

    def is_noise(*place):
        margins.append(noise.margin(*place))
        return noise.is_noise(*place)

    monkeypatch.setattr(faces, "is_noise", is_noise)
    assert [find(noise_picture(rng), detector, cropped=cropped) for _ in range(100)] == [[]] * 100
    assert len(margins) >= 3  # the networks alone took this many for faces
    assert max(margins) < -2


def test_a_small_dim_face_in_the_midst_of_noise_is_found(orl, detector):
    rng = np.random.default_rng(0)
    for photos in list(orl.values())[:10]:
        pixels = noise_picture(rng)
        pixels[90:146, 130:176] = cv2.resize(vision.load(photos[0]).pixels // 2, (46, 56), interpolation=cv2.INTER_AREA)
        (face,) = find(pixels, detector)
        assert abs(face.box.centre - (153 + 122j)) < 10


def test_a_crop_of_noise_is_no_face_even_if_the_refiner_takes_it_for_one():
    rng = np.random.default_rng(0)
    crops = [crop for _ in range(600) if refiner.read(crop := noise_picture(rng, 128, 128)).faceness > 0.5]
    assert crops
    assert {vision.assess(crop).faceness for crop in crops} == {0}


def test_the_subject_is_the_dominant_face_or_nobody(orl, detector):
    one, other = orl["s5"][0], orl["s6"][0]
    found = find(scene((one, 2.5, 200, 100), (other, 1, 10, 10)), detector)
    assert len(found) == 2
    assert vision.subject(found).size > 150
    with pytest.raises(vision.PictureError, match="2 faces"):
        vision.subject(find(scene((one, 2, 100, 100), (other, 2, 350, 100)), detector))
    with pytest.raises(vision.PictureError, match="No face"):
        vision.subject([])


@pytest.mark.parametrize(
    ("change", "condition"),
    [
        (lambda crop, rng: degrade.shrink(crop, rng, 24), "blur"),
        (lambda crop, rng: crop // 4, "darkness"),
        (degrade.relight, "side_light"),
        (degrade.cover_eyes, "eyes_covered"),
        (degrade.cover_mouth, "mouth_covered"),
    ],
)
def test_conditions_notice_what_they_are_named_for(probes, change, condition):
    rng = np.random.default_rng(0)
    clean = [faces[0].portrait for faces in probes.values()]
    before, after = (
        np.mean([getattr(face.conditions, condition) for face in faces])
        for faces in (clean, [vision.assess(change(face.crop, rng)) for face in clean])
    )
    assert after > before + 0.25


@given(st.complex_numbers(min_magnitude=0.1, max_magnitude=10), st.complex_numbers(max_magnitude=1000))
def test_a_similarity_is_recovered_from_its_points(factor, shift):
    moved = Similarity(factor, shift)(MEAN_SHAPE)
    np.testing.assert_allclose(Similarity.fit(MEAN_SHAPE, moved).inverse()(moved), MEAN_SHAPE, atol=1e-5)


def test_the_mean_shape_is_its_own_mirror_image():
    np.testing.assert_allclose(mirror(MEAN_SHAPE), MEAN_SHAPE)
