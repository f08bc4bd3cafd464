"""The record of recent decisions, which feedback and the console refer to."""

import threading
import time
from collections import deque
from collections.abc import Sequence

from facequorum.common.errors import Code
from facequorum.v1 import committee_pb2 as pb

from ..errors import ServiceError
from ..store import DecisionStore, Record
from ..store.decisions import Explanation
from ..store.explanations import anonymous
from .gallery import Gallery
from .requests import RecognitionRequest, RecognitionResult


class DecisionLog:
    """Thread-safe.

    Recognition takes no lock, so a decision may mention someone who was forgotten while it was being made. `flush`
    blanks the ids of those who are no longer in the snapshot, and `scrub` deals with records written just before that.
    """

    def __init__(self, store: DecisionStore, gallery: Gallery) -> None:
        self._store, self._gallery, self._to_scrub = store, gallery, deque[str]()
        self._scrubbing = threading.Lock()

    def record(self, request: RecognitionRequest, result: RecognitionResult) -> None:
        """Until a client reports otherwise, it is taken to have decided as the server would."""
        records = []
        for poll, decision in zip(result.polls, result.decisions, strict=True):
            shortlist, accepted = [candidate.person_id for candidate in poll.candidates], decision.person.person_id
            scores = pb.Poll(ballots=poll.ballots, conditions=poll.conditions).SerializeToString()
            why = Explanation(anonymous(decision, shortlist), poll.HasField("claim"))
            where = poll.decision_id, time.time(), request.camera, request.caller
            records.append(Record(*where, ",".join(shortlist), accepted, bool(accepted), scores, why))
        self._store.add(records)

    def find(self, decision_id: str, caller: str | None) -> Record:
        """With a `caller`, only one of their own."""
        record = self._store.get(decision_id)
        if record is None or caller not in (None, record.caller):
            raise ServiceError(Code.NOT_FOUND, f'There is no decision "{decision_id}". Decisions are kept for a day.')
        return record

    def report(self, record: Record, person_id: str) -> None:
        """Note whether the client, after its own merge, named anyone."""
        if bool(person_id) != record.named:
            self._store.set_named(record.id, bool(person_id))

    def flush(self) -> None:
        """Write the decisions that are only in memory."""
        self._store.flush(lambda person_id: person_id in self._gallery.snapshot.by_id)

    def note_removed(self, people: Sequence[str]) -> None:
        self._to_scrub.extend(people)

    def scrub(self) -> None:
        """Flush, and blank the ids of those who have been removed since the last call."""
        with self._scrubbing:  # `forget` and the periodic flush both call this
            people = self._to_scrub.copy()
            self.flush()
            self._store.blank({person for person in people if person not in self._gallery.snapshot.by_id})
            for _ in people:
                self._to_scrub.popleft()
