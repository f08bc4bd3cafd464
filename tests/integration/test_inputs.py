"""Odd and oversized inputs, and a busy server, as the SDK and the command line meet them."""

import asyncio
import inspect
import io
import pydoc
import shutil
import struct
import subprocess
import sys
import typing

import grpc
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from facequorum import vision
from facequorum.client import AsyncClient, Client, Decision, InvalidInput, NotFound, Unavailable, steps
from facequorum.server.gateway.calls import CODE_TRAILER, MAX_MESSAGE
from facequorum.v1 import gallery_pb2, recognition_pb2
from tools.testkit.browser import fetch, web_address
from tools.testkit.busy import busy_proxy
from tools.testkit.folders import SYSTEM_FILES
from tools.testkit.noise import noise_picture


def send(client, request):
    return client._wire.call(request, 60)


def test_noise_is_not_enrolled(client):
    rng = np.random.default_rng(0)
    noise = [noise_picture(rng, 128, 128) for _ in range(40)]
    assert {result.error.code for result in client.enroll("noise", noise, cropped=True)} == {"NO_FACE"}
    samples = [{"face": {"image": vision.encode_crop(crop)}} for crop in noise]
    samples += [{"photo": {"data": vision.encode_crop(crop), "cropped": True}} for crop in noise]
    results = send(client, gallery_pb2.EnrollRequest(name="noise", samples=samples)).results
    assert [result.error.code for result in results] == ["POOR_FACE"] * 40 + ["NO_FACE"] * 40


def test_files_pil_images_and_sideways_photos(client, enrolled):
    photo = enrolled["s5"][4]
    with photo.open("rb") as file, Image.open(photo) as image:
        turned = [image.rotate(degrees, expand=True) for degrees in (90, 180, 270)]
        assert [face.name for (face,) in client.identify_all([file, image, *turned])] == ["s5"] * 5
        assert client.verify("s5", io.BytesIO(photo.read_bytes())).match
        results = [*client.enroll("s5", file), *client.enroll("s5", photo), *client.enroll("s5", turned[0])]
    assert [(result.error, result.duplicate) for result in results[:2]] == [(None, False), (None, True)]
    assert results[2].error is None
    with pytest.raises(InvalidInput, match="not NoneType"):
        client.identify(None)


def test_a_folder_as_a_nas_keeps_it(server, client, orl, tmp_path):
    photos = [photos[0] for photos in orl.values()]
    for name in [*SYSTEM_FILES, "Ana/1.MPO", "Ben/IMG_2", "Cy/3.HIF", "Di/4.jxl", "Ana/notes.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(photos[9], tmp_path / name)
    Image.open(photos[0]).save(tmp_path / "Ana/1.MPO")
    pillow_heif.from_pillow(Image.open(photos[1])).save(tmp_path / "Cy/3.HIF", quality=95)
    (tmp_path / "Di/4.jxl").write_bytes(b"\xff\x0a" + bytes(100))
    (tmp_path / "Ana/notes.txt").write_text("no picture")
    for command in ("enroll", "identify"):
        done = server.run(command, tmp_path)
        named = sorted(line.split(": ")[0] for line in done.stderr.splitlines())
        assert (done.returncode, named) == (2, [f"{tmp_path}/Ana/notes.txt", f"{tmp_path}/Di/4.jxl"])
    assert [person.name for person in client.people()] == ["Ana", "Ben", "Cy"]


def test_an_invisible_name_is_refused_wherever_one_is_made(client, enrolled):
    attempts = (
        lambda: client.enroll("\u200b", enrolled["s5"][4]),
        lambda: client.rename("s5", "s6\u200b"),
        lambda: client.add_key("\u3164"),
        lambda: client.calibrate(enrolled["s5"][:1], camera="\u202edoor"),
    )
    for attempt in attempts:
        with pytest.raises(InvalidInput, match="invisible"):
            attempt()
    for lookup in (lambda: client.forget("\u200b"), lambda: client.rename("\u200b", "Ana")):
        with pytest.raises(NotFound):
            lookup()


@pytest.mark.parametrize("kind", [Client, AsyncClient])
def test_methods_describe_themselves(kind):
    methods = {name: method for name, method in inspect.getmembers(kind, callable) if not name.startswith("_")}
    for name, method in methods.items():
        hints, signature = typing.get_type_hints(method), inspect.signature(method)
        assert list(signature.parameters) == ["self", *list(hints)[:-1]]
        assert "Generator" not in f"{hints} {signature}"
        assert method.__name__ == name
        assert inspect.iscoroutinefunction(method) == (kind is AsyncClient and name != "watch")
    assert inspect.signature(kind.identify).return_annotation == list[Decision]
    assert "Generator" not in pydoc.render_doc(kind)


def test_names_are_looked_up_by_the_system_which_knows_mdns(server):
    environment = {key: value for key, value in server.env.items() if key != "GRPC_DNS_RESOLVER"}
    environment |= {"GRPC_VERBOSITY": "debug", "GRPC_TRACE": "event_engine_dns"}
    address = server.address.replace("127.0.0.1", "localhost")
    script = f"import grpc; from facequorum.client import Client; Client({address!r}).status()"
    for arguments in (["-c", script], ["-m", "facequorum.cli", "status", "--server", address]):
        log = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, check=True).stderr
        assert b"native" in log.lower()
        assert b"AresResolver" not in log


def test_a_message_over_the_limit_is_too_large_a_picture(server, client):
    query = recognition_pb2.Query(photo={"data": bytes(MAX_MESSAGE + 100_000)})
    decide = recognition_pb2.DecideRequest(query=query)
    for call in (
        lambda: send(client, decide),
        lambda: list(client._wire.stream_votes(iter([recognition_pb2.StreamVotesRequest(query=query)]))),
    ):
        with pytest.raises(grpc.RpcError) as refusal:
            call()
        assert dict(refusal.value.trailing_metadata())[CODE_TRAILER] == "PICTURE_TOO_LARGE"
    with pytest.raises(grpc.RpcError) as refusal:
        send(client, recognition_pb2.DecideRequest(query={"photo": {"data": bytes(2 * MAX_MESSAGE)}}))
    assert client._wire.explain(refusal.value, 60).code == "PICTURE_TOO_LARGE"

    url, body = web_address(server) + "/facequorum.v1.RecognitionService/Decide", decide.SerializeToString()
    framed = struct.pack(">BI", 0, len(body)) + body
    for kind, sent in (("proto", body), ("json", body), ("grpc-web+proto", framed)):
        _, headers, answer = fetch(
            url, sent, content_type=f"application/{kind}", authorization=f"Bearer {server.token}"
        )
        assert "PICTURE_TOO_LARGE" in f"{headers} {answer}"


def test_bulk_work_goes_on_when_the_server_is_busy(server, orl, tmp_path, json_lines, monkeypatch):
    people = dict(list(orl.items())[:3])
    probes = [photos[1] for photos in people.values()]

    async def identify_all(address):
        async with AsyncClient(address, server.token) as client:
            return await client.identify_all(probes)

    with busy_proxy(server) as address, Client(address, server.token) as client:
        assert [each.error for each in client.enroll_all((name, own[0]) for name, own in people.items())] == [None] * 3
        for found in (client.identify_all(probes), asyncio.run(identify_all(address))):
            assert [face.name for (face,) in found] == list(people)
        for more in ([], ["--draw", tmp_path]):
            done = server.run("identify", *probes, "--server", address, "--token", server.token, "--json", *more)
            assert (done.returncode, [line["faces"][0]["name"] for line in json_lines(done)]) == (0, list(people))
        with pytest.raises(Unavailable, match="busy"):
            client.identify(probes[0], camera="new")
        monkeypatch.setattr(steps, "MAX_BUSY_SECONDS", 0)
        with pytest.raises(Unavailable, match="busy"):
            client.identify_all(probes, camera="newer")
