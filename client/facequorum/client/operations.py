"""What each SDK method does, written once for both clients as the steps that `steps.py` describes."""

import math
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal

from facequorum import vision
from facequorum.committee import GatingNetwork, decide
from facequorum.committee.merge import withhold
from facequorum.common.errors import Code
from facequorum.v1 import committee_pb2, gallery_pb2, keys_pb2, recognition_pb2, status_pb2
from facequorum.vision import PictureSource
from facequorum.vision.pictures import is_picture

from .batching import enrolment_batches
from .errors import FaceQuorumError, InvalidInput, error_for
from .finder import FaceFinder
from .liveness import LivenessMode, LivenessSettings, mode_on_the_wire
from .moments import Moment, unix_time
from .results import Decision, Enrolled, Key, Person, Status
from .steps import Backoff, Steps, patiently

Gate = Literal["network", "static", "counted"]
Role = Literal["device", "enroller", "admin"]

_IDENTIFY_BATCH = 64
_SPOTTER_SECONDS = 60.0


class Operations:
    def __init__(self) -> None:
        self._detector: vision.Detector | None = None
        self._ask_again = 0.0
        self._gate: tuple[str, GatingNetwork] | None = None
        self.liveness = LivenessSettings()

    def enroll(
        self,
        name: str,
        pictures: PictureSource | Iterable[PictureSource],
        *,
        cropped: bool = False,
        force: bool = False,
        consent: str | None = None,
        expires: Moment | None = None,
        liveness: LivenessMode | None = None,
    ) -> Steps[list[Enrolled]]:
        """Add pictures of one person, and get a result for each. A refused picture does not stop the others.

        An admin's `force` accepts a face that seems to be someone else's, or is poor. `consent` records how the person
        agreed. At `expires`, the server forgets them. If the server is busy, this waits and goes on.
        For pictures from a live camera, set `liveness` to "refuse".
        """
        own: Any = [pictures] if is_picture(pictures) or not isinstance(pictures, Iterable) else pictures
        labelled = ((name, picture) for picture in own)
        return (
            yield from self.enroll_all(
                labelled, cropped=cropped, force=force, consent=consent, expires=expires, liveness=liveness
            )
        )

    def enroll_all(
        self,
        pictures: Iterable[tuple[str, PictureSource]],
        *,
        cropped: bool = False,
        force: bool = False,
        consent: str | None = None,
        expires: Moment | None = None,
        liveness: LivenessMode | None = None,
    ) -> Steps[list[Enrolled]]:
        """As `enroll`, for pairs of a name and a picture, in fewer calls."""
        applying = partial(gallery_pb2.EnrollRequest, force=force, consent=consent, expires=unix_time(expires))
        return (yield from patiently(self._enroll_all(pictures, cropped, liveness, applying)))

    def _enroll_all(
        self,
        pictures: Iterable[tuple[str, PictureSource]],
        cropped: bool,
        liveness: LivenessMode | None,
        applying: Callable[..., Any],
    ) -> Steps[list[Enrolled]]:
        finder = yield from self._finder(cropped, liveness)
        applying = partial(applying, liveness_mode=finder.liveness.mode)
        batches = enrolment_batches((name, finder.sample(picture)) for name, picture in pictures)
        results = []
        while read := (yield partial(next, batches, None)):
            usable = groupby((pair for pair in read if isinstance(pair[1], gallery_pb2.Sample)), itemgetter(0))
            requests = [applying(name=name, samples=[sample for _, sample in own]) for name, own in usable]
            responses = (yield gallery_pb2.BatchEnrollRequest(requests=requests)).responses if requests else ()
            answers = (result for response in responses for result in response.results)
            for _, sample in read:
                if isinstance(sample, FaceQuorumError):
                    results.append(Enrolled(sample))
                elif (answer := next(answers)).HasField("error"):
                    results.append(Enrolled(error_for(answer.error.code, answer.error.message)))
                else:
                    results.append(Enrolled(duplicate=answer.duplicate))
        return results

    def identify(
        self,
        picture: PictureSource,
        *,
        camera: str = "",
        cropped: bool = False,
        all_votes: bool = False,
        gate: Gate | None = None,
        liveness: LivenessMode | None = None,
    ) -> Steps[list[Decision]]:
        """A decision for each face, the most prominent first.

        `picture` is a path, a binary file, a file's bytes, a PIL image, or an array of RGB pixels. Liveness is checked
        only if `liveness` is "report", "refuse" or "require", or if an admin has fixed a mode for the key.
        """
        asking = recognition_pb2.Query(camera=camera, all_votes=all_votes, gate=_gate_kind(gate))
        (result,) = yield from self._identify_all([picture], cropped, liveness, asking, _votes)
        if isinstance(result, FaceQuorumError):
            raise result
        return result

    def identify_all(
        self,
        pictures: Iterable[PictureSource],
        *,
        camera: str = "",
        cropped: bool = False,
        all_votes: bool = False,
        gate: Gate | None = None,
        liveness: LivenessMode | None = None,
    ) -> Steps[list[list[Decision] | InvalidInput]]:
        """As `identify` for each picture, in fewer calls. One that cannot be used gets its error, in its place.

        If the server is busy, this slows down and goes on.
        """
        asking = recognition_pb2.Query(camera=camera, all_votes=all_votes, gate=_gate_kind(gate))
        return (yield from patiently(self._identify_all(pictures, cropped, liveness, asking, _votes_when_free)))

    def _identify_all(
        self,
        pictures: Iterable[PictureSource],
        cropped: bool,
        liveness: LivenessMode | None,
        asking: recognition_pb2.Query,
        vote: Callable[[list[recognition_pb2.Query]], Steps[list[recognition_pb2.StreamVotesResponse]]],
    ) -> Steps[list[list[Decision] | InvalidInput]]:
        finder = yield from self._finder(cropped, liveness)
        found = (finder.query_or_error(picture, asking) for picture in pictures)
        results: list[list[Decision] | InvalidInput] = []
        while batch := (yield partial(_next_batch, found)):
            queries = [query for query in batch if not isinstance(query, InvalidInput) and query.faces]
            answers = iter((yield from vote(queries)) if queries else ())
            for query in batch:
                if isinstance(query, InvalidInput) or not query.faces:
                    results.append(query if isinstance(query, InvalidInput) else [])
                elif (answer := next(answers)).HasField("error"):
                    raise error_for(answer.error.code, answer.error.message)
                else:
                    results.append((yield from self._merge(answer.votes)))
        return results

    def verify(
        self,
        name: str,
        picture: PictureSource,
        *,
        camera: str = "",
        cropped: bool = False,
        gate: Gate | None = None,
        liveness: LivenessMode | None = None,
    ) -> Steps[Decision]:
        """Whether the picture's subject is this person: see the result's `match`."""
        if not name:
            raise error_for(Code.INVALID_REQUEST, "Verification needs a name.")
        asking = recognition_pb2.Query(camera=camera, claimed_name=name, gate=_gate_kind(gate))
        query = yield partial((yield from self._finder(cropped, liveness)).query, picture, asking)
        return (yield from self._merge((yield recognition_pb2.VoteRequest(query=query))))[0]

    def feedback(self, decision_id: str, name: str | None = None, *, stranger: bool = False) -> Steps[dict[str, float]]:
        """Say who a face really was. Gives the trust that its camera now has in each expert.

        An admin's answer counts for every key's votes on that camera. Any other key's counts only for its own.
        """
        if stranger == bool(name):
            raise error_for(Code.INVALID_REQUEST, "Feedback needs either a name or `stranger`.")
        truth: dict[str, Any] = {"stranger": True} if stranger else {"name": name}
        return dict((yield recognition_pb2.FeedbackRequest(decision_id=decision_id, **truth)).trust)

    def reset_feedback(self, camera: str) -> Steps[int]:
        """Delete all the feedback on a camera, whoever gave it. Gives the number of answers deleted."""
        return (yield recognition_pb2.ResetFeedbackRequest(camera=camera)).answers

    def people(self) -> Steps[list[Person]]:
        """Everyone enrolled, by name."""
        people: list[Person] = []
        token = ""
        while True:
            page = yield gallery_pb2.ListPeopleRequest(page_token=token)
            people += map(Person.from_proto, page.people)
            if not (token := page.next_page_token):
                return people

    def rename(self, name: str, new_name: str) -> Steps[Person]:
        request = gallery_pb2.UpdatePersonRequest(name=name, new_name=new_name, request_id=secrets.token_hex(16))
        return Person.from_proto((yield request).person)

    def set_false_alarm_rate(self, name: str, rate: float | None) -> Steps[Person]:
        """How often a stranger may be named as this person. None returns to the server's rate."""
        return Person.from_proto((yield gallery_pb2.UpdatePersonRequest(name=name, false_alarm_rate=rate or 0)).person)

    def forget(self, name: str) -> Steps[None]:
        """Erase a person's name, pictures and templates."""
        yield gallery_pb2.ForgetRequest(name=name, request_id=secrets.token_hex(16))

    def status(self, *, camera: str = "") -> Steps[Status]:
        return Status.from_proto((yield status_pb2.GetStatusRequest(camera=camera)))

    def add_key(self, name: str, role: Role = "device", *, liveness: LivenessMode | None = None) -> Steps[str]:
        """Make a key, and give its token. The server keeps only a hash, so it cannot be shown again."""
        request = keys_pb2.CreateKeyRequest(name=name, role=f"ROLE_{role.upper()}", request_id=secrets.token_hex(16))
        request.liveness_mode = mode_on_the_wire(liveness)
        return (yield request).token

    def set_key_liveness(self, name: str, liveness: LivenessMode | None) -> Steps[Key]:
        """Hold a key to at least this liveness mode. None leaves the mode to its device."""
        request = keys_pb2.UpdateKeyRequest(name=name, liveness_mode=mode_on_the_wire(liveness))
        return Key.from_proto((yield request).key)

    def list_keys(self) -> Steps[list[Key]]:
        return [Key.from_proto(key) for key in (yield keys_pb2.ListKeysRequest()).keys]

    def revoke_key(self, name: str) -> Steps[None]:
        """End a key at once, open streams included."""
        yield keys_pb2.RevokeKeyRequest(name=name)

    def detector(self) -> Steps[vision.Detector]:
        """The server's own. While that is the spotter, the server is asked again now and then: it may get YuNet."""
        if self._detector is None or time.monotonic() > self._ask_again:
            model = (yield recognition_pb2.GetDetectorRequest()).model
            self._ask_again = math.inf if model else time.monotonic() + _SPOTTER_SECONDS
            self._detector = yield partial(vision.open_detector, model)
        return self._detector

    def network(self, terms: committee_pb2.Terms) -> Steps[GatingNetwork]:
        if self._gate is None or self._gate[0] != terms.gate_version:
            gate = (yield recognition_pb2.GetGateRequest()).gate
            if gate.version != terms.gate_version:
                raise error_for(Code.UNAVAILABLE, "The server changed its gate during the call: try again.")
            self._gate = gate.version, GatingNetwork.from_proto(gate)
        return self._gate[1]

    def report(self, decisions: list[committee_pb2.Decision]) -> Steps[list[Decision]]:
        """Tell the server what was decided, and learn the names of those accepted."""
        outcomes = [recognition_pb2.Outcome(decision_id=d.decision_id, person_id=d.person.person_id) for d in decisions]
        names = (yield recognition_pb2.ReportRequest(outcomes=outcomes)).names
        for decision, name in zip(decisions, names, strict=True):
            if name:
                decision.person.name = decision.candidates[0].name = name
            elif decision.HasField("person"):
                withhold(decision, committee_pb2.REASON_UNKNOWN)
        return [Decision.from_proto(decision) for decision in decisions]

    def _finder(self, cropped: bool, liveness: LivenessMode | None) -> Steps[FaceFinder]:
        return FaceFinder((yield from self.detector()), cropped, (yield from self.liveness.policy(liveness)))

    def _merge(self, votes: recognition_pb2.VoteResponse) -> Steps[list[Decision]]:
        """The server reaches the same decisions, so they are reported only to learn a name that it has withheld."""
        decisions = decide(votes.polls, votes.terms, (yield from self.network(votes.terms)))
        if any(decision.HasField("person") and not decision.person.name for decision in decisions):
            return (yield from self.report(decisions))
        return [Decision.from_proto(decision) for decision in decisions]


def _votes(queries: list[recognition_pb2.Query]) -> Steps[list[recognition_pb2.StreamVotesResponse]]:
    return list((yield recognition_pb2.BatchVoteRequest(queries=queries)).answers)


def _votes_when_free(queries: list[recognition_pb2.Query]) -> Steps[list[recognition_pb2.StreamVotesResponse]]:
    """A busy server answers some queries of a batch and refuses the others, which alone are sent again."""
    answers, backoff = (yield from _votes(queries)), Backoff()
    while refused := [index for index, answer in enumerate(answers) if answer.error.code == Code.OVERLOADED]:
        yield from backoff.wait(error_for(Code.OVERLOADED, answers[refused[0]].error.message))
        for index, answer in zip(refused, (yield from _votes([queries[index] for index in refused])), strict=True):
            answers[index] = answer
            if not answer.HasField("error"):
                backoff = Backoff()
    return answers


def _next_batch(found: Iterator[recognition_pb2.Query | InvalidInput]) -> list[recognition_pb2.Query | InvalidInput]:
    batch, faces = [], 0
    for each in found:
        batch.append(each)
        if (faces := faces + (0 if isinstance(each, InvalidInput) else len(each.faces))) >= _IDENTIFY_BATCH:
            break
    return batch


def _gate_kind(gate: Gate | None) -> str:
    if gate not in (None, "network", "static", "counted"):
        raise error_for(Code.INVALID_REQUEST, f'The gates are "network", "static" and "counted", not {gate!r}.')
    return f"GATE_KIND_{gate or 'unspecified'}".upper()
