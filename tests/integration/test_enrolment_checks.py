"""Refusals and findings, as the SDK and the command line give them."""

import io
import json
import zipfile

from facequorum.client import Client, Finding
from tools.testkit.processes import wait_for


def test_a_refusal_says_what_its_reader_can_do(server, client, orl):
    client.enroll("Ana", orl["s5"][0])
    with Client(server.address, client.add_key("kiosk", "enroller")) as kiosk:
        errors = [caller.enroll("Anna", orl["s5"][0])[0].error for caller in (client, kiosk)]
    client.revoke_key("kiosk")
    assert [error.code for error in errors] == ["ALREADY_ENROLLED"] * 2
    assert [("force" in error.message, "ask an admin" in error.message) for error in errors] == [
        (True, False),
        (False, True),
    ]


def test_only_admins_are_told_who_seem_to_be_one(server, client, orl, json_lines):
    for name in ("Ana", "Anna"):
        client.enroll(name, orl["s5"][:2], force=name == "Anna")
    wait_for(lambda: not client.status().unreviewed_people)
    assert client.status().findings == [Finding("same_person", "Anna", "Ana", [])]
    assert json_lines(server.run("status", "--json"))[0]["findings"][0]["other_name"] == "Ana"
    assert "`forget` one name" in server.run("status").stdout
    with Client(server.address, client.add_key("kiosk", "enroller")) as kiosk:
        assert kiosk.status().findings == []
    client.revoke_key("kiosk")
    exported = json.loads(zipfile.ZipFile(io.BytesIO(client.export("Ana"))).read("person.json"))
    assert exported["findings"] == [{"kind": "same_person", "name": "Ana", "other_name": None, "photos": []}]
    client.forget("Ana")
    assert client.status().findings == []
