"""Everything that the server does, apart from the wire. `evaluate` runs the same engine on a scratch store."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from facequorum.experts import Background, Recipe
from facequorum.v1 import face_pb2

from .calibration import Calibrations
from .errors import Refusal
from .gallery import MAX_SAMPLES, Gallery
from .inputs import NewSample, Probe, Question
from .ledger import Ledger
from .panel import Panel
from .polling import Answer, Policy, Pollster
from .rules import Rules
from .store import Database, DecisionStore, PeopleStore, Person

log = logging.getLogger(__name__)

CLEARLY = 4.0
"""A new sample that scores this high for another person is refused: about one stranger in 10,000 would."""
_WORTH_A_CLOSER_LOOK = 2.0
_STILL_SECONDS = 1.0


@dataclass(frozen=True)
class Enrolment:
    outcomes: list[Refusal | bool]
    """For each sample: its refusal, or whether it was enrolled already."""
    person: Person | None


class Engine:
    """Thread-safe: one operation runs at a time, so each sees one state of the gallery."""

    def __init__(
        self, path: Path, panel: Panel, recipes: Mapping[str, Recipe], background: Background, policy: Policy
    ) -> None:
        self.lock = threading.RLock()
        self.policy, self.experts = policy, list(recipes)
        self.rules = Rules.unpack(background.sections["committee"])
        self.database = Database(path)
        self._decisions = DecisionStore(self.database)
        self._ledger = Ledger(self._decisions)
        people = PeopleStore(self.database, {name: recipe.key for name, recipe in recipes.items()})
        self.gallery = Gallery(people, panel, len(background.sections["synthetic"]))
        self._pollster = Pollster(self.gallery, self._ledger, self.rules, policy, self.experts)
        self.gate = self._pollster.gate
        self.calibrations = Calibrations(self, panel, recipes, background)

    def vote(self, questions: Sequence[Question]) -> list[Answer | Refusal]:
        with self.lock:
            answers = self._pollster.answer(questions)
            for question, answer in zip(questions, answers, strict=True):
                if isinstance(answer, Answer):
                    self._ledger.record(answer.polls, answer.decisions, question.camera, question.caller)
            return answers

    def enroll(self, name: str, samples: Sequence[NewSample], force: bool = False) -> Enrolment:
        with self.lock:
            earlier = self.gallery.samples(name)
            known = {key for sample in earlier for key in (sample.digest, sample.image)}
            unseen = [s for s in samples if not known & {s.stored.digest, s.stored.image}]
            others = {} if force else self._already_enrolled(unseen, name)
            outcomes: list[Refusal | bool] = []
            new: list[NewSample] = []
            for sample in samples:
                if known & (keys := {sample.stored.digest, sample.stored.image}):
                    outcomes.append(True)
                elif other := others.get(sample.stored.digest):
                    message = f'This face is already enrolled as "{other}". If it is someone else, force the enrolment.'
                    outcomes.append(Refusal("ALREADY_ENROLLED", message))
                elif len(earlier) + len(new) >= MAX_SAMPLES:
                    outcomes.append(Refusal("TOO_MANY_SAMPLES", f"A person can have at most {MAX_SAMPLES} pictures."))
                else:
                    known |= keys
                    new.append(sample)
                    outcomes.append(False)
            if new:
                self.gallery.add(name, earlier, new)
            return Enrolment(outcomes, self.gallery.get(name))

    def people(self) -> list[Person]:
        with self.lock:
            return list(self.gallery.by_id.values())

    def update(self, name: str, new_name: str | None, false_alarm_rate: float | None, request_id: str = "") -> Person:
        with self.lock:
            return self.gallery.update(name, new_name, false_alarm_rate, request_id)

    def forget(self, name: str, request_id: str = "") -> None:
        with self.lock:
            self._decisions.flush()
            self.calibrations.purge(name)
            self.gallery.forget(name, request_id)

    def report(self, decision_id: str, person_id: str, caller: str | None = None) -> str:
        """Gives the name. A `caller` gets it only for their own decision, and only if the server's merge agrees."""
        record = self._ledger.find(decision_id, caller)
        if person_id and caller is not None and person_id != record.accepted:
            return ""
        self._ledger.report(record, person_id)
        person = self.gallery.by_id.get(person_id)
        return person.name if person else ""

    def feedback(self, decision_id: str, name: str | None, caller: str | None = None) -> str:
        """`name` is None for a stranger. Gives the decision's camera."""
        with self.lock:
            record = self._ledger.find(decision_id, caller)
            self._ledger.teach(record, None if name is None else self.gallery.find(name).id)
            return record.camera

    def trust(self, camera: str) -> dict[str, float]:
        return self._ledger.trust(camera, self.experts)

    def tidy(self) -> None:
        """Write the decisions that wait, and drop old ones. Call it every second or two."""
        try:
            self._decisions.flush()
            self._decisions.expire()
        except Refusal as refusal:
            log.warning("Recent decisions are not being saved. %s", refusal)

    def prepare(self) -> None:
        """Hold the trial once the gallery has been still for a moment, so that no question has to wait for it."""
        with self.lock:
            if time.monotonic() - self.gallery.assembly.changed > _STILL_SECONDS:
                self.gallery.assembly.trial()

    def close(self) -> None:
        self.tidy()
        self.database.close()

    def _already_enrolled(self, samples: Sequence[NewSample], name: str) -> dict[bytes, str]:
        """By digest, the other person whom a sample clearly shows. The trial is dear, so a rough look comes first."""
        others: dict[bytes, str] = {}
        for with_trial, bar in ((False, _WORTH_A_CLOSER_LOOK), (True, CLEARLY)):
            question = Question([Probe(sample.portrait, face_pb2.Box(), sample.stored.size) for sample in samples])
            decisions = cast(Answer, self._pollster.answer([question], with_trial)[0]).decisions
            others = {
                sample.stored.digest: best.name
                for sample, decision in zip(samples, decisions, strict=True)
                for best in decision.candidates[:1]
                if best.score >= bar and best.name != name
            }
            samples = [sample for sample in samples if sample.stored.digest in others]
        return others
