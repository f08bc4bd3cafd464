"""Pictures as people bring them give the same face as the clean one."""

import io
import struct

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from facequorum import vision
from facequorum.vision import pictures
from facequorum.vision.folders import people_in, pictures_in
from tools.testkit.folders import SYSTEM_FILES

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


def test_a_side_that_no_camera_makes_is_refused():
    with pytest.raises(vision.PictureError, match="too large"):
        vision.load(saved(Image.new("1", (1, 1_000_000)), "PNG"))


def exif_with(tag, kind, value):
    """A tag that says to turn the picture, and one more whose type or value breaks the standard."""
    entries = struct.pack("<HHII", ExifTags.Base.Orientation, 3, 1, 6) + struct.pack("<HHI4s", tag, kind, 1, value)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    "odd",
    [
        (ExifTags.Base.XResolution, 2, b"7"),
        (ExifTags.Base.ResolutionUnit, 2, b"i"),
        (ExifTags.Base.XResolution, 9, b"\xff" * 4),
        (ExifTags.IFD.Exif, 4, b"\xff\xff"),
    ],
)
def test_odd_tags_beside_the_orientation(scene, kind, odd):
    assert_same_face(saved(scene.transpose(UNDO_ORIENTATION[6]), kind, exif=exif_with(*odd)), scene)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("tags", [b"no tags at all", b"II*\0\x08", b"II*\0\xff\xff\xff\x7f"])
def test_unreadable_tags(scene, kind, tags):
    assert_same_face(saved(scene, kind, exif=b"Exif\0\0" + tags), scene)


@pytest.mark.parametrize(
    ("kind", "options", "marker"),
    [("JPEG", {}, 2), ("JPEG", {}, 1), ("JPEG", {"progressive": True}, 2), ("PNG", {}, 12), ("GIF", {}, 1)],
)
def test_a_file_with_no_end_marker_is_whole(scene, kind, options, marker):
    data = saved(scene, kind, **options)
    np.testing.assert_array_equal(vision.load(data[:-marker]).pixels, vision.load(data).pixels)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF"])
def test_a_file_that_lost_its_last_rows_is_refused(scene, kind):
    with pytest.raises(vision.PictureError, match="damaged"):
        vision.load(saved(scene, kind)[:-100])


@pytest.mark.parametrize("mode", ["LA", "P", "1"])
def test_a_very_large_picture_is_shrunk_as_it_is_converted(scene, mode, monkeypatch):
    monkeypatch.setattr(pictures, "KEPT_PIXELS", 200_000)
    monkeypatch.setattr(pictures, "_STRIP_PIXELS", 50_000)
    data = saved(scene.resize((1441, 1081)).convert(mode), "PNG")
    assert vision.load(data).pixels.shape == (361, 481, 3)
    np.testing.assert_allclose(np.array(only_face(data).box) / 3, only_face(saved(scene, "PNG")).box, atol=6)


def test_files_and_pil_images_are_pictures(scene, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    (path := tmp_path / "turned.png").write_bytes(saved(scene.transpose(UNDO_ORIENTATION[6]), "PNG", exif=exif))
    scene.save(just_written := io.BytesIO(), "PNG")
    with path.open("rb") as file, Image.open(path) as image:
        for source in (file, file, just_written, image, image, scene.convert("RGBA"), bytearray(path.read_bytes())):
            np.testing.assert_array_equal(vision.load(source).pixels, scene)
    with path.open() as text:
        for source, cause in ((text, '"rb"'), (file, "closed"), (None, "not NoneType"), (5, "not int")):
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


def test_folders_pass_over_what_systems_make(tmp_path, caplog):
    wanted = ["Ana/IMG_1.JPG", "Ana/trip/2.heic", "loose.png"]
    for name in [*wanted, *SYSTEM_FILES]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "Ana/loop").symlink_to(tmp_path)
    assert sorted(pictures_in(tmp_path)) == [tmp_path / name for name in wanted]
    assert {name: len(paths) for name, paths in people_in(tmp_path).items()} == {None: 1, "Ana": 2}
    assert not caplog.messages


def test_a_file_is_a_picture_by_its_content_and_the_others_are_named(scene, tmp_path, caplog):
    for name in ("IMG_1", "2.jpg_original", "3.dat"):
        (tmp_path / name).write_bytes(saved(scene, "JPEG"))
    for name in ("notes.txt", "4.jxl", "\x1b.mov"):
        (tmp_path / name).write_text("P5 is no picture")
    assert [path.name for path in pictures_in(tmp_path)] == ["2.jpg_original", "3.dat", "4.jxl", "IMG_1"]
    assert [message.split(": Skipped")[0] for message in caplog.messages] == [
        ascii(f"{tmp_path}/\x1b.mov"),
        f"{tmp_path}/notes.txt",
    ]
