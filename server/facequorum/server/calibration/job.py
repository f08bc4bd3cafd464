"""Bringing one camera's stored calibration into force. Each step is saved, so a restart loses little."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from facequorum.experts.adaptation.domains import Domain, find_domains, pack_domains, unpack_domains
from facequorum.vision import Portrait, assess, decode_crop

from ..search.index import CameraProfile
from ..search.scores import ImpostorScores, ScoreTable
from ..store.calibrations import StoredFace, Summary
from .screening import screen
from .tasks import Runner, enrol_at_site, fit_expert

if TYPE_CHECKING:
    from .manager import Calibrations

_PEOPLE_BATCH, _FACE_BATCH = 20, 16


class Superseded(Exception):
    """The calibration was replaced or undone meanwhile, or the server is stopping."""


class Job:
    def __init__(
        self, owner: "Calibrations", summary: Summary, run: Runner, report: Callable[[float, str], None]
    ) -> None:
        self._owner, self._summary, self._run, self._report = owner, summary, run, report
        self._camera, self._store, self._engine = summary.camera, owner.store, owner.engine
        self._assembly = owner.engine.gallery.assembly

    def finish(self) -> None:
        """Raises Overtaken, after which another job should begin."""
        is_fitted = self._summary.key == self._owner.key
        stale = self._stale() if is_fitted else list(self._people())
        if stale or not is_fitted:
            self._screen(stale if is_fitted else None)
        if not is_fitted:
            self._fit()
        domains = unpack_domains(self._store.model(self._camera, "domains"))
        self._enrol(stale, domains)
        site = self._seat(domains)
        if not (site.trial and site.trial.fits(len(self._engine.gallery.by_id), self._assembly.pool.up())):
            self._try(site)

    def resume(self) -> None:
        """Put in force what is already done."""
        if self._summary.key == self._owner.key:
            self._seat(unpack_domains(self._store.model(self._camera, "domains")))

    def _people(self) -> dict[str, int]:
        return {person.id: person.samples for person in self._engine.people()}

    def _stale(self) -> list[str]:
        templated = self._store.templated(self._camera)
        return [person for person, samples in self._people().items() if templated.get(person) != samples]

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._engine.turn():
            if not (now := self._store.all().get(self._camera)) or now.revision != self._summary.revision:
                raise Superseded
            yield

    def _screen(self, newcomers: Collection[str] | None) -> None:
        self._report(0.0, "Looking for enrolled people in the footage.")
        faces = self._store.faces(self._camera)
        kept = screen(faces, self._owner.identify(faces), newcomers)
        if kept != faces or (newcomers is None and self._summary.key):
            with self._turn():
                self._owner.start_afresh(self._camera, kept, self._summary.created)
            raise Superseded

    def _fit(self) -> None:
        strangers = portraits([face for face in self._store.faces(self._camera) if not face.resembles])
        self._report(0.1, "Clustering the capture conditions.")
        if not strangers:
            raise Superseded
        (domains,) = self._run(find_domains, (), [strangers])
        domains = unpack_domains(parts := pack_domains(domains))
        model, specs = {"domains": parts}, self._owner.specs
        shared = self._owner.background.synthetic_faces(), strangers, domains
        for done, (name, fitted) in enumerate(zip(specs, self._run(fit_expert, shared, specs.values()), strict=True)):
            self._report(0.15 + 0.3 * done / len(specs), "Adapting the experts.")
            model[f"{name}/adaptation"], model[f"{name}/furniture"] = fitted
        with self._turn():
            if self._store.all()[self._camera].key:  # another gateway was quicker
                raise Superseded
            self._store.put_model(self._camera, self._owner.key, model)

    def _enrol(self, people: Sequence[str], domains: Sequence[Domain]) -> None:
        if not people:
            return
        background, specs, gallery = self._owner.background, self._owner.specs, self._engine.gallery
        adaptations = {name: self._store.model(self._camera, f"{name}/adaptation") for name in specs}
        shared = dict(specs), adaptations, domains, background.head, background.synthetic_faces()[:16]
        starts = range(0, len(people), _PEOPLE_BATCH)
        albums = (
            {p: stills for p in people[at : at + _PEOPLE_BATCH] if (stills := gallery.stills(p))} for at in starts
        )
        self._report(0.45, "Synthesising each person's faces.")
        for at, made in zip(starts, self._run(enrol_at_site, shared, albums), strict=True):
            with self._turn():
                self._store.put_templates(self._camera, {p: own for p, own in made.items() if p in gallery.by_id})
            self._report(0.45 + 0.4 * min((at + _PEOPLE_BATCH) / len(people), 1), "Synthesising each person's faces.")

    def _seat(self, domains: Sequence[Domain]) -> CameraProfile:
        with self._turn():
            if not (site := self._assembly.sites.get(self._camera)):
                trial = ImpostorScores.unpack(held) if (held := self._store.model(self._camera, "trial")) else None
                site = CameraProfile(self._summary.revision, domains, set(self._engine.gallery.by_id), trial)
                self._owner.open(self._camera, site, list(self._assembly.pool.scans))
                self._assembly.sites[self._camera] = site
            ready = list(site.missing.difference(self._stale()))
        for at in range(0, len(ready), 500):
            with self._turn():
                people = list(site.missing.intersection(ready[at : at + 500]).difference(self._stale()))
                self._owner.seat(self._camera, site, people, list(self._assembly.pool.scans))
                with self._engine.lock:
                    site.missing.difference_update(people)
        return site

    def _try(self, site: CameraProfile) -> None:
        faces, sheets, size = self._store.faces(self._camera), [], len(self._engine.gallery.by_id)
        kinds = [face for face in faces if not face.resembles], [face for face in faces if face.resembles]
        rounds = [kind[at : at + _FACE_BATCH] for kind in kinds for at in range(0, len(kind), _FACE_BATCH)]
        for done, some in enumerate(rounds):
            self._report(0.85 + 0.15 * done / len(rounds), "Setting the camera's threshold.")
            strangers = portraits(some)
            with self._engine.reading:
                if site.missing or size != len(self._engine.gallery.by_id) or site not in self._assembly.sites.values():
                    raise Superseded
                sheets.append(
                    self._assembly.hear(strangers, site=site.key, trial=not some[0].resembles).consult(
                        self._assembly.pool.scans
                    )
                )
        if not faces:
            raise Superseded
        sheet = ScoreTable.join(sheets).anonymous() if size else ScoreTable.blank(np.empty(0))
        erased = faces[-1].number + 1 - len(faces)  # they were numbered before any was
        trial = ImpostorScores(sheet, size, len({face.stranger for face in faces}), erased)
        with self._turn():
            self._store.put_part(self._camera, "trial", trial.pack())
            site.trial = trial


def portraits(faces: Sequence[StoredFace]) -> list[Portrait]:
    return [assess(decode_crop(face.image), face.size) for face in faces]
