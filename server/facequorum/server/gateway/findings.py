"""The review's findings, as messages."""

from collections.abc import Iterable, Iterator

from facequorum.v1 import gallery_pb2 as pb

from ..recognition.snapshot import GallerySnapshot
from ..store import Finding


def finding_message(finding: Finding, name: str, other_name: str = "") -> pb.Finding:
    kind = pb.FINDING_KIND_SAME_PERSON if finding.other_id else pb.FINDING_KIND_STRAY_PHOTOS
    return pb.Finding(kind=kind, name=name, other_name=other_name, photos=finding.photos)


def named_findings(findings: Iterable[Finding], snapshot: GallerySnapshot) -> Iterator[pb.Finding]:
    """Without those about anyone who has expired."""
    for finding in findings:
        people = [snapshot.person(each) for each in (finding.person_id, finding.other_id) if each]
        if all(people):
            yield finding_message(finding, *(person.name for person in people if person))
