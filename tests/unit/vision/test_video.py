"""Reading video files: tags, pixel shapes, damage and timestamps."""

import os

import numpy as np
import pytest

from facequorum.vision import PictureError, timing
from facequorum.vision.video import Source
from tools.testkit.cameras import FPS, damaged, ffmpeg, film, retimed


@pytest.fixture
def clip(orl, tmp_path, needs):
    needs("ffmpeg")
    return film(tmp_path / "clip.mp4", 2, lambda t: [(orl["s5"][4], 20 + 50 * t, 30)], size=(320, 240))


def frames(path, rotation=0):
    return list(Source(str(path), rotation).frames())


def times(path):
    return [frame.time for frame in frames(path)]


def evenly(count):
    return pytest.approx(np.arange(count) / FPS, abs=0.01)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_a_sound_file_with_tags_that_are_not_utf8_is_read_without_a_warning(clip, tmp_path, name, caplog):
    tag = os.fsdecode(b"title=caf\xe9")
    longer_audio = ["-f", "lavfi", "-i", "sine=duration=4"]
    ffmpeg("-i", clip, *longer_audio, "-c:v", "copy", "-metadata", tag, "-metadata:s:v", tag, tmp_path / name)
    assert len(frames(tmp_path / name)) == 2 * FPS
    assert not caplog.text


@pytest.mark.parametrize("rotation", [0, 90])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("wide.mp4", ["-vf", "scale=160:240,setsar=2"]),
        ("tall.ts", ["-vf", "scale=320:120,setsar=1/2"]),
        ("only-in-the-container.mkv", ["-vf", "scale=160:240,setsar=1", "-aspect", "4:3"]),
    ],
)
def test_pixels_are_made_square(clip, tmp_path, name, options, rotation):
    ffmpeg("-i", clip, *options[:2], "-frames", 1, tmp_path / f"first-{name}")
    ffmpeg("-i", tmp_path / f"first-{name}", "-c", "copy", *options[2:], tmp_path / name)
    found, expected = frames(tmp_path / name, rotation)[0], frames(clip, rotation)[0]
    assert (found.size, found.thumbnail().shape) == (expected.size, expected.thumbnail().shape)
    assert np.abs(found.picture().pixels.astype(int) - expected.picture().pixels).mean() < 4


def test_joined_recordings_may_differ_in_pixel_shape(clip, tmp_path):
    ffmpeg("-i", clip, "-vf", "scale=160:240,setsar=2", "-bf", 0, tmp_path / "a.ts")
    ffmpeg("-i", clip, "-vf", "setsar=1", "-bf", 0, tmp_path / "b.ts")
    (tmp_path / "joined.ts").write_bytes((tmp_path / "a.ts").read_bytes() + (tmp_path / "b.ts").read_bytes())
    assert {frame.size for frame in frames(tmp_path / "joined.ts")} == {(320, 240)}


def test_a_damaged_frame_is_skipped_with_a_warning(clip, caplog):
    found = times(damaged(clip, 5))
    assert (len(found), found[-1]) == (2 * FPS - 1, pytest.approx(2 - 1 / FPS))
    assert "clip.mp4 is damaged" in caplog.text


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv"])
def test_a_truncated_file_is_read_to_its_end_with_a_warning(clip, tmp_path, name, caplog):
    ffmpeg("-i", clip, "-c", "copy", "-movflags", "faststart", cut := tmp_path / name)
    os.truncate(cut, cut.stat().st_size // 2)
    assert 5 < len(frames(cut)) < 25
    assert f"{name} is cut short" in caplog.text


def test_a_file_with_no_sound_frame_is_an_error(clip, tmp_path):
    ffmpeg("-i", clip, "-c", "copy", "-frames", 1, tmp_path / "one.mp4")
    with pytest.raises(PictureError, match="none of its frames"):
        frames(damaged(tmp_path / "one.mp4", 0))


@pytest.mark.parametrize("starts", [(0, 0), (500, 20), (0, 30, 3600), (2**33 / 90_000 - 2.5,)], ids=str)
def test_times_run_on_through_joined_recordings_and_a_wrap_around(clip, tmp_path, starts):
    with (tmp_path / "joined.ts").open("wb") as joined:
        for start in starts:
            ffmpeg("-y", "-i", clip, "-c", "copy", "-output_ts_offset", start, tmp_path / "part.ts")
            joined.write((tmp_path / "part.ts").read_bytes())
    assert times(tmp_path / "joined.ts") == evenly(2 * FPS * len(starts))


def test_times_run_on_when_a_cameras_clock_is_set_forward(clip, tmp_path):
    assert times(retimed(clip, tmp_path / "a.mkv", lambda n: n / FPS + 3600 * (n > 9))) == evenly(2 * FPS)


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("slow.ts", lambda n: 30 * n),
        ("slowing.ts", lambda n: n / FPS if n < 10 else 20 * (n - 9)),
        ("time-lapse.mkv", lambda n: 900 * n),
        ("on-motion.mp4", lambda n: n / FPS + 120 * (n // 10)),
    ],
)
def test_a_slow_cameras_gaps_are_real_time(clip, tmp_path, name, seconds):
    assert times(retimed(clip, tmp_path / name, seconds)) == pytest.approx([seconds(n) for n in range(30)], abs=0.01)


@pytest.mark.parametrize("odd", [None, 7.0, -50.0, 9000.0])
def test_one_wrong_timestamp_moves_no_other(odd):
    clock, stamps = timing.FileClock(0.1, 10), [0.0, 0.1, 0.2, odd, 0.4, 0.5, None]
    assert list(map(clock.time_of, stamps, stamps[1:])) == pytest.approx(np.arange(6) / 10)


@pytest.fixture
def arrives(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(timing.time, "monotonic", lambda: now[0])
    clock = timing.LiveClock()

    def arrives(at, stamp):
        now[0] = at
        return clock.captured(stamp)

    return arrives


def test_late_rtsp_frames_are_dropped_and_lasting_lag_reconnects(arrives):
    assert [arrives(100, 0), arrives(102, 0.1), arrives(102, 1.9)] == [100, None, pytest.approx(101.9, abs=0.01)]
    assert arrives(106, 3) is None
    with pytest.raises(PictureError, match="behind"):
        arrives(110, 4)


@pytest.mark.parametrize("jump", [-3600, 3600])
def test_live_times_run_on_when_the_cameras_clock_jumps(arrives, jump):
    found = [arrives(100 + n / 10, n / 10 + jump * (n > 2)) for n in range(6)]
    assert found == pytest.approx(100 + np.arange(6) / 10)
    assert arrives(103, 0.6 + jump) is None


def test_an_irregular_cameras_frames_are_not_late(arrives):
    """Each frame arrives when the next is captured, as the demuxer holds it until then."""
    stamps = np.cumsum([0, 2, 0.1, 2, 0.1, 0.1, 1.5, 2])
    assert list(map(arrives, 100 + stamps[1:], stamps)) == pytest.approx(100 + stamps[1:])
