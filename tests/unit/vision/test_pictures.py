"""Pictures as people bring them give the same face as the clean one."""

import io

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from facequorum import vision
from facequorum.vision.folders import people_in, pictures_in

UNDO_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


@pytest.fixture(scope="module")
def scene(orl):
    """A tinted face, off centre in a wide picture, so that swapped channels or axes would show."""
    face = np.asarray(Image.open(orl["s5"][0]).resize((184, 224), Image.Resampling.BICUBIC))
    canvas = Image.new("RGB", (480, 360), (40, 50, 90))
    canvas.paste(Image.fromarray((face[..., None] * [1, 0.8, 0.6]).astype(np.uint8)), (60, 30))
    return canvas


def saved(image, kind, **options):
    file = io.BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(file, quality=95, **options)
    else:
        image.save(file, kind, **options)
    return file.getvalue()


def only_face(data):
    (face,) = vision.find_faces(vision.load(data), vision.open_detector(b""))
    return face


def assert_same_face(data, clean):
    face, expected = only_face(data), only_face(saved(clean, "PNG"))
    np.testing.assert_allclose(face.box, expected.box, atol=3)
    assert np.abs(face.crop.astype(int) - expected.crop).mean() < 5


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation(scene, kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = scene.transpose(UNDO_ORIENTATION[orientation]) if orientation > 1 else scene
    assert_same_face(saved(stored, kind, exif=exif.tobytes()), scene)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("GIF", "RGB"), ("BMP", "RGB"), ("PPM", "RGB"), ("PNG", "P"), ("PNG", "RGBA"), ("JPEG", "CMYK"), ("TIFF", "CMYK")],
)
def test_colour_modes(scene, kind, mode):
    assert_same_face(saved(scene.quantize() if mode == "P" else scene.convert(mode), kind), scene)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
@pytest.mark.parametrize("bits", [8, 16])
def test_grey(scene, kind, bits):
    grey = scene.convert("L")
    stored = grey if bits == 8 else Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert_same_face(saved(stored, kind), grey)


def test_a_face_under_transparency_stays_hidden(scene):
    hidden = scene.convert("RGBA")
    hidden.putalpha(0)
    assert vision.find_faces(vision.load(saved(hidden, "PNG")), vision.open_detector(b"")) == []


def test_48_megapixels_give_a_box_in_the_full_picture(scene):
    large = only_face(saved(scene.resize((8000, 6000)), "JPEG"))
    np.testing.assert_allclose(np.array(large.box) * 480 / 8000, only_face(saved(scene, "PNG")).box, atol=3)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_bad_files_name_their_cause(scene, tmp_path):
    causes = {
        b"": "empty",
        b"hello": "not a JPEG",
        saved(scene, "JPEG")[:3000]: "truncated",
        saved(scene, "PNG")[:3000]: "truncated",
        saved(Image.new("1", (12000, 11000)), "PNG"): "too large",
        saved(Image.new("1", (20000, 20000)), "PNG"): "too large",
        tmp_path / "absent.jpg": "No such file",
    }
    for source, cause in causes.items():
        with pytest.raises(vision.PictureError, match=cause):
            vision.load(source)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(10**10)
    with pytest.raises(vision.PictureError, match="too large"):
        vision.load(tmp_path / "huge.jpg")


def test_pixels_of_the_wrong_type_are_refused():
    with pytest.raises(vision.PictureError, match="RGB uint8"):
        vision.load(np.zeros((50, 50, 3), np.float32))


def test_folders_pass_over_litter(tmp_path):
    wanted = ["Ana/IMG_1.JPG", "Ana/trip/2.heic", "loose.png"]
    for name in [*wanted, "Ana/.DS_Store", "Ana/Thumbs.db", "Ana/._IMG_1.JPG", "__MACOSX/Ana/1.jpg", ".trash/1.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "Ana/loop").symlink_to(tmp_path)
    assert sorted(pictures_in(tmp_path)) == [tmp_path / name for name in wanted]
    assert {name: len(paths) for name, paths in people_in(tmp_path).items()} == {None: 1, "Ana": 2}
