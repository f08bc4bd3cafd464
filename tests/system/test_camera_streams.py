"""Frames from live cameras on loopback: over TLS, from a Pi Camera Module's program, and at slow rates."""

from contextlib import closing, contextmanager

import pytest

from facequorum.vision import PictureError, live
from facequorum.vision.video import STALL_SECONDS, Source, Stalled
from tools.testkit.cameras import PASSWORD, certificate, film, mjpeg_camera, publisher, rtsp_server
from tools.testkit.processes import Program, free_port, program, wait_for

HERE, NO_AUTHORITY = "subjectAltName=IP:127.0.0.1", "basicConstraints=CA:FALSE"


@pytest.fixture
def clip(tmp_path):
    return film(tmp_path / "clip.mp4", 1, lambda t: [], size=(160, 120))


def outcome(address, trusted=None):
    """The first frame's size, or the error's text."""
    try:
        return next(Source(address, certificate=trusted).frames()).size
    except PictureError as error:
        assert PASSWORD not in error.message
        return error.message


@pytest.fixture(params=["https", "rtsps"])
def tls_camera(request, clip, tmp_path, needs):
    needs("openssl", "mediamtx", "ffmpeg")

    @contextmanager
    def tls_camera(own):
        if request.param == "https":
            with mjpeg_camera(clip, tls=own) as (url, _):
                yield url
        else:
            with rtsp_server(tmp_path, own) as rtsp, publisher(clip, rtsp.url):
                wait_for(lambda: outcome(rtsp.url) == (160, 120))
                yield rtsp.tls_url

    return tls_camera


@pytest.mark.parametrize("names", [["IP Camera"], ["camera", "subjectAltName=IP:192.0.2.64", NO_AUTHORITY]], ids=str)
def test_a_self_signed_camera_needs_its_own_certificate_whatever_that_names(tls_camera, tmp_path, names):
    own, namesake = certificate(tmp_path / "own.pem", *names), certificate(tmp_path / "namesake.pem", *names)
    with tls_camera(own) as url:
        assert "--certificate" in outcome(url)
        assert "certificate was refused" in outcome(url, namesake)
        assert outcome(url, own) == (160, 120)


@pytest.mark.parametrize("names_this_host", [True, False])
def test_a_certificate_from_an_authority_must_name_the_host(tls_camera, tmp_path, monkeypatch, names_this_host):
    authority = certificate(tmp_path / "ca.pem", "Home")
    host = HERE if names_this_host else "subjectAltName=DNS:other.invalid"
    own = certificate(tmp_path / "own.pem", "camera", host, NO_AUTHORITY, authority=authority)
    with tls_camera(own) as url:
        assert outcome(url, own) == (160, 120)
        assert "--certificate" in outcome(url)
        by_setting = outcome(url, authority)
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        for found in (by_setting, outcome(url)):
            assert found == (160, 120) if names_this_host else "another host" in found


def test_a_certificate_that_cannot_be_used_is_explained(clip, tmp_path, needs):
    needs("openssl")
    own = certificate(tmp_path / "own.pem", "192.0.2.64")
    with mjpeg_camera(clip, tls=own) as (url, _):
        assert "no host name" in outcome(url, own)
        assert "as a PEM certificate" in outcome(url, clip)
        assert "No such file" in outcome(url, tmp_path / "absent.pem")
        assert "needs rtsps:// or https://" in outcome(url.replace("https", "http"), own)


@pytest.mark.parametrize(
    "encoding",
    [["-c:v", "mjpeg", "-f", "mjpeg"], ["-c:v", "copy", "-f", "h264"], ["-c:v", "copy", "-f", "mpegts"]],
    ids=lambda encoding: encoding[-1],
)
def test_the_streams_that_rpicam_vid_sends(clip, encoding, needs):
    """It listens on a TCP port, and sends bare JPEG frames, bare H.264 or MPEG-TS to the first who connects."""
    needs("ffmpeg")
    url = f"tcp://127.0.0.1:{free_port()}"
    looped = [program("ffmpeg"), "-loglevel", "quiet", "-re", "-stream_loop", -1, "-i", clip]
    with Program(*looped, *encoding, f"{url}?listen=1"), closing(live.LiveFeed(Source(url), "pi")) as feed:
        assert [wait_for(lambda: feed.take(1)).picture().pixels.shape for _ in range(3)] == [(120, 160, 3)] * 3


def test_a_camera_slower_than_the_stall_timeout_gets_a_longer_one(clip, monkeypatch):
    monkeypatch.setattr(live, "STALL_SECONDS", 0.15)
    with mjpeg_camera(clip, fps=2) as (url, _), closing(live.LiveFeed(Source(url), "slow")) as feed:

        def stays_connected():
            while not feed.take(0.02):
                if not feed.online:
                    return False
            return True

        wait_for(lambda: feed.take(1) and all(stays_connected() for _ in range(3)))


def test_a_fast_camera_that_stalled_once_gets_the_short_timeout_back(clip, monkeypatch):
    monkeypatch.setattr(live, "STEADY_FRAMES", 5)
    timeouts = []

    class StallsOnce(Source):
        def frames(self, stall_seconds):
            timeouts.append(stall_seconds)
            if len(timeouts) == 1:
                raise Stalled("UNREADABLE_VIDEO", "It stopped sending.")
            return super().frames(stall_seconds)

    with mjpeg_camera(clip) as (url, _), closing(live.LiveFeed(StallsOnce(url), "door")):
        wait_for(lambda: len(timeouts) >= 3)
    assert timeouts[:3] == [STALL_SECONDS, 2 * STALL_SECONDS, STALL_SECONDS]
