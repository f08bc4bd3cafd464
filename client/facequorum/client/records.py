"""The SDK's methods on what is kept about people: consent, export and the audit log."""

import io
import json
import zipfile
from dataclasses import asdict

from facequorum.v1 import gallery_pb2 as pb

from .moments import Moment, unix_time
from .operations import Operations
from .results import AuditEntry, Finding, Person
from .steps import Steps


def set_consent(
    _: Operations, name: str, consent: str | None = None, *, expires: Moment | None = None
) -> Steps[Person]:
    """Record how a person agreed, or when the server is to forget them. What is None stays as it is."""
    return Person.from_proto(
        (yield pb.UpdatePersonRequest(name=name, consent=consent, expires=unix_time(expires))).person
    )


def export(_: Operations, name: str) -> Steps[bytes]:
    """All that the server keeps about one person, as a ZIP file: person.json, pictures, templates and cameras."""
    found: pb.ExportPersonResponse = yield pb.ExportPersonRequest(name=name)
    pictures = {f"pictures/{number}.png": sample for number, sample in enumerate(found.samples, 1)}
    # A camera's name is users' text, so it goes in the summary and not in a path.
    cameras = {f"cameras/{number}": each for number, each in enumerate(found.cameras, 1)}
    summary = asdict(Person.from_proto(found.person)) | {
        "pictures": [
            {"file": file, "enrolled": each.time, "face_width": each.size, "source_digest": each.source_digest.hex()}
            for file, each in pictures.items()
        ],
        "cameras": [{"camera": each.camera, "folder": folder} for folder, each in cameras.items()],
        "sightings": [{"decision_id": s.decision_id, "time": s.time, "camera": s.camera} for s in found.sightings],
        "audit": [asdict(AuditEntry.from_proto(entry)) for entry in found.audit],
        "findings": [asdict(Finding.from_proto(finding)) for finding in found.findings],
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("person.json", json.dumps(summary, indent=2, ensure_ascii=False))
        for file, sample in pictures.items():
            archive.writestr(file, sample.image)
        for folder, templates in [("", found.templates), *((f"{f}/", each.templates) for f, each in cameras.items())]:
            for expert, template in sorted(templates.items()):
                archive.writestr(f"{folder}templates/{expert}.float32", template)
        for folder, each in cameras.items():
            for number, face in enumerate(each.faces, 1):
                archive.writestr(f"{folder}/resembling/{number}.png", face.image)
    return content.getvalue()


def audit(_: Operations, subject: str = "") -> Steps[list[AuditEntry]]:
    """Who did what to whom, the oldest first. `subject` is a person's id or a key's."""
    entries: list[AuditEntry] = []
    token = ""
    while True:
        page = yield pb.ListAuditRequest(page_token=token, subject=subject)
        entries += map(AuditEntry.from_proto, page.entries)
        if not (token := page.next_page_token):
            return entries
