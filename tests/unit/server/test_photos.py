"""Large photos are decoded within a budget, and out of other keys' way."""

import asyncio
import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from facequorum import vision
from facequorum.server.gateway import parsing, photos
from facequorum.server.models.provider import ModelProvider
from facequorum.v1 import calibration_pb2, gallery_pb2
from facequorum.v1.recognition_pb2 import Query
from facequorum.vision.pictures import pixels_to_decode

SPOTTER = vision.open_detector(b"")


def blank(mode, kind, side=2400, **options):
    Image.new(mode, (side, side)).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("mode", "kind", "options", "side"),
    [
        ("LA", "PNG", {}, 2400),
        ("P", "GIF", {}, 2400),
        ("1", "TIFF", {"compression": "group4"}, 2400),
        ("RGB", "WEBP", {"lossless": True}, 2400),
        ("RGB", "JPEG", {}, 1200),
        ("RGB", "JPEG", {"progressive": True}, 2400),
    ],
)
def test_the_header_tells_what_a_small_file_will_cost(mode, kind, options, side):
    assert pixels_to_decode(blank(mode, kind, **options)) == side * side


@pytest.fixture
def budget(monkeypatch):
    """Room for one of the tests' large photos."""
    monkeypatch.setattr(photos, "_budget", budget := photos.PixelBudget(2400 * 2400))
    return budget


@pytest.fixture
def reader(no_models):
    return lambda key_id: parsing.Reader(ModelProvider(no_models), None, key_id, 0)


def test_one_keys_large_photos_wait_for_the_budget_and_another_key_does_not(budget, reader, orl):
    async def run():
        with budget.holding(1):
            large = Query(photo={"data": blank("LA", "PNG")})
            waiting = [asyncio.create_task(reader("greedy").prepare_query(large)) for _ in range(2)]
            read, _ = await reader("other").prepare_query(Query(photo={"data": orl["s5"][0].read_bytes()}))
            assert len(read().probes) == 1
            assert not (await asyncio.wait(waiting, timeout=0.5))[0]
        return await asyncio.gather(*waiting)

    prepared = asyncio.run(run())
    with budget.holding(1):  # they have been decoded already, so the batcher will not have to wait
        assert [read().probes for read, _ in prepared] == [[], []]


def test_enrolment_and_calibration_share_the_budget(budget, reader, monkeypatch):
    load, lock, open_together = vision.load, threading.Lock(), []

    def load_alone(data):
        open_together.append(not lock.acquire(blocking=False))
        picture = load(data)
        lock.release()
        return picture

    monkeypatch.setattr(vision, "load", load_alone)
    photo = {"data": blank("LA", "PNG"), "cropped": True}
    with ThreadPoolExecutor(2) as threads:
        enrolling = threads.submit(reader("").sample, gallery_pb2.Sample(photo=photo), 0)
        calibrating = threads.submit(photos.faces_in, calibration_pb2.Footage(photo=photo).photo, SPOTTER)
    assert (enrolling.exception().code, calibrating.result(), open_together) == ("NO_FACE", [], [False, False])
