"""How much one key may ask for."""

from types import SimpleNamespace

import pytest

from facequorum.server.errors import ServiceError
from facequorum.server.gateway import limits
from facequorum.v1 import gallery_pb2


def test_each_key_has_its_own_rate_and_room(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(limits, "time", SimpleNamespace(monotonic=lambda: clock.now))
    held = limits.Limits(rate=10)

    def admitted(key, size=0):
        count = 0
        with pytest.raises(ServiceError) as caught:
            while True:
                held.admit(key, size)
                count += 1
        assert caught.value.code == "OVERLOADED"
        return count

    assert (admitted("one"), admitted("two")) == (20, 20)
    clock.now = 0.5
    assert (admitted("one"), admitted("large", limits.MAX_BYTES // 4)) == (5, 4)
    held.release("large", limits.MAX_BYTES // 4)
    assert admitted("large", limits.MAX_BYTES // 4) == 1


def test_fields_are_counted_at_every_depth_but_not_inside_pictures():
    def check(request):
        limits.check_binary(request.SerializeToString(), request.DESCRIPTOR)

    check(gallery_pb2.EnrollRequest(samples=[{"photo": {"data": b"\x12\x00" * limits.MAX_FIELDS}}] * 3))
    with pytest.raises(ServiceError, match="fields"):
        check(gallery_pb2.EnrollRequest(samples=[{"face": {"box": {"x": 1, "y": 1}}}] * (limits.MAX_FIELDS // 4)))
