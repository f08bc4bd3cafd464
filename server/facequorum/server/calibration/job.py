"""Bringing one camera's stored calibration into force. Each step is saved, so a restart loses little."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from more_itertools import sliced

from facequorum.common.errors import Code
from facequorum.experts import Background
from facequorum.experts.adaptation.domains import find_domains, pack_domains, unpack_domains

from ..errors import ServiceError
from ..recognition.gallery import Gallery
from ..recognition.templates import portraits
from ..search.conditions import conditions_of
from ..search.quality import weighted
from ..search.scores import ImpostorScores, ScoreTable
from ..search.search import Search
from ..store.calibrations import ADAPTATION, COHORT, DOMAINS, Summary
from .profiles import Profiles
from .screening import Screener
from .tasks import Runner, enrol_for_camera, fit_expert

_PEOPLE_BATCH, _FACE_BATCH = 20, 16


class Superseded(Exception):
    """The calibration was replaced or undone meanwhile, the gallery changed under it, or the server is stopping."""


@dataclass
class Job:
    gallery: Gallery
    profiles: Profiles
    screener: Screener
    background: Background
    summary: Summary
    run: Runner
    report: Callable[[float, str], None]
    """Is given the share of the work that is done, and what is being done now."""

    def __post_init__(self) -> None:
        self._camera, self._store = self.summary.camera, self.profiles.store
        index = self.gallery.snapshot.index
        self._key, self._specs = index.committee_key, index.pool.specs

    def finish(self) -> None:
        """Raises Superseded, after which another job should begin."""
        is_fitted, people = self.summary.key == self._key, self.gallery.read().by_id
        templated = self._store.templated(self._camera) if is_fitted else {}
        stale = [person.id for person in people.values() if templated.get(person.id) != person.samples]
        if stale or not is_fitted:
            self._screen(stale if is_fitted else None)
        if not is_fitted:
            self._fit()
        self._enrol(stale)
        self._load()
        index = self.gallery.snapshot.index
        impostors = (profile := index.profiles.get(self._camera)) and profile.impostors
        if not (impostors and impostors.fits(len(index.entries), index.available())):
            self._score_impostors()

    def resume(self) -> None:
        """Put in force what is already done."""
        if self.summary.key == self._key:
            self._load()

    @contextmanager
    def _writer_lock(self) -> Iterator[None]:
        with self.gallery.writer_lock():
            key = self.gallery.snapshot.index.committee_key
            if self._store.revision(self._camera) != self.summary.revision or key != self._key:
                raise Superseded
            yield

    def _screen(self, newcomers: Collection[str] | None) -> None:
        """If that changes the footage, or it was fitted for other experts, the calibration starts again."""
        self.report(0.0, "Looking for enrolled people in the footage.")
        faces = self._store.faces(self._camera)
        kept = self.screener.screen(faces, newcomers)
        if kept != faces or (newcomers is None and self.summary.key):
            with self._writer_lock():
                self.profiles.restart(self._camera, kept, self.summary.created)
            raise Superseded

    def _fit(self) -> None:
        strangers = portraits([face for face in self._store.faces(self._camera) if not face.resembles])
        self.report(0.1, "Clustering the capture conditions.")
        if not strangers:
            raise Superseded
        (domains,) = self.run(find_domains, (), [strangers])
        parts = {DOMAINS: pack_domains(domains)}
        shared = self.background.population, strangers, unpack_domains(parts[DOMAINS])
        fitted = self.run(fit_expert, shared, self._specs.values())
        for done, (name, model) in enumerate(zip(self._specs, fitted, strict=True)):
            self.report(0.15 + 0.3 * done / len(self._specs), "Adapting the experts.")
            parts |= {f"{name}/{ADAPTATION}": model.adaptation, f"{name}/{COHORT}": model.cohort}
        with self._writer_lock():
            if self._store.all()[self._camera].key:  # another gateway was quicker
                raise Superseded
            self._store.put_model(self._camera, self._key, parts)

    def _enrol(self, people: Sequence[str]) -> None:
        """Make and store these people's templates for the camera."""
        if not people:
            return
        domains, samples = unpack_domains(self._store.model(self._camera, DOMAINS)), self.gallery.store.samples
        adaptations = {name: self._store.model(self._camera, f"{name}/{ADAPTATION}") for name in self._specs}
        shared = dict(self._specs), adaptations, domains, self.background.head, self.background.population.faces(0, 16)
        batches = list(sliced(people, _PEOPLE_BATCH))
        albums = (
            {person: weighted(stills, self.background) for person in batch if (stills := portraits(samples(person)))}
            for batch in batches
        )
        self.report(0.45, "Synthesising each person's faces.")
        for done, made in enumerate(self.run(enrol_for_camera, shared, albums), 1):
            with self._writer_lock():
                enrolled = self.gallery.snapshot.by_id
                self._store.put_templates(self._camera, {p: own for p, own in made.items() if p in enrolled})
            self.report(0.45 + 0.4 * done / len(batches), "Synthesising each person's faces.")

    def _load(self) -> None:
        with self._writer_lock():
            self.profiles.open(self.summary)
        if profile := self.profiles.get(self._camera):
            self.profiles.load(self._camera, profile.missing)

    def _score_impostors(self) -> None:
        """Score the camera's own strangers against the gallery, which sets its threshold."""
        faces, size, tables = self._store.faces(self._camera), len(self.gallery.snapshot.index.entries), []
        if not faces:
            raise Superseded
        in_cohort, look_alikes = ([f for f in faces if bool(f.resembles) == wanted] for wanted in (False, True))
        batches = [*sliced(in_cohort, _FACE_BATCH), *sliced(look_alikes, _FACE_BATCH)]
        for done, batch in enumerate(batches):
            self.report(0.85 + 0.15 * done / len(batches), "Setting the camera's threshold.")
            index, strangers = self.gallery.snapshot.index, portraits(batch)
            profile = index.profiles.get(self._camera)
            if not profile or profile.key != self.summary.revision or profile.missing or len(index.entries) != size:
                raise Superseded
            search = Search(index, strangers, conditions_of(strangers), profile.key, not batch[0].resembles, True)
            tables.append(search.run([expert for expert in index.experts if expert in index.available()]))
        if size and not all(table.experts for table in tables):
            raise ServiceError(Code.UNAVAILABLE, "The experts did not answer.")
        erased = faces[-1].number + 1 - len(faces)  # the faces were numbered before any was erased
        impostors = ImpostorScores(ScoreTable.join(tables), size, len({face.stranger for face in faces}), erased)
        with self._writer_lock():
            self.profiles.set_impostors(self._camera, impostors)
