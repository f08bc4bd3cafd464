"""Each method of calibration, with and without. Features are shared between the variants, which makes it affordable."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np

from benchmarks.accuracy import studies
from facequorum import vision
from facequorum.experts import Background, Embedding, specs
from facequorum.experts.adaptation.domains import Domain, find_domains
from facequorum.experts.adaptation.pose_models import PoseModels
from facequorum.experts.adaptation.synthesis import Synthesiser
from facequorum.experts.matching.cameras import CameraModel
from facequorum.experts.matching.references import SLOW_COHORT
from facequorum.experts.matching.templates import describe, make_templates
from facequorum.server.search.conditions import conditions_of, enrolled_conditions
from facequorum.server.search.fusion import FusionModel
from facequorum.server.search.index import GalleryIndex
from facequorum.server.search.pool import LocalPool
from facequorum.server.search.scores import ScoreTable
from facequorum.server.search.search import Search
from facequorum.server.training.cache import CachedExpert
from facequorum.vision.head import Head
from tools.testkit.embedders import SFACE, models_of

VARIANTS = {
    "Not calibrated, and no general conditions": {"camera": False, "synthesis": False},
    "Not calibrated": {"camera": False},
    "**Calibrated**": {},
    "One domain for the camera, not clustered": {"clusters": False},
    "No synthesis": {"synthesis": False, "poses": False},
    "Synthetic faces pooled: no pose models": {"poses": False},
    "No camera cohort": {"cohort": False},
    "No transfer subspaces": {"fixed": ("eigenface", "fisherface")},
    "No Ee-SVM adaptation": {"fixed": ("eesvm",)},
    "No `src`": {"absent": "src"},
    "No `hmm`": {"absent": "hmm"},
    "No `convnet`": {"absent": "convnet"},
}
_PROFILE = "camera"
_DEFAULTS = {
    "camera": True,
    "synthesis": True,
    "clusters": True,
    "poses": True,
    "cohort": True,
    "fixed": (),
    "absent": "",
}


def face_of(row, detector, cropped):
    faces = vision.find_faces(vision.load(row.path), detector, cropped)
    return vision.assess(faces[0].crop, faces[0].size) if faces else None


class Experiment:
    """One protocol's faces, found by YuNet, and every expert. Nobody in its `calibrate` rows is enrolled."""

    def __init__(self, rows, cropped=False, background=None, faces=None):
        models, self.background = models_of(SFACE), background or Background.load()
        detector = vision.open_detector(models.detector)
        faces = faces or [face_of(row, detector, cropped) for row in rows]
        found = [(row, face) for row, face in zip(rows, faces, strict=True) if face]
        self.gallery = {}
        for row, face in found:
            if row.role == "enroll":
                self.gallery.setdefault(row.person, []).append(face)
        self.strangers = [face for row, face in found if row.role == "calibrate"]
        self.asked = [(row, face) for row, face in found if row.role in ("probe", "stranger")]
        self.probes = sum(row.role == "probe" for row in rows)
        self.specs = specs(self.background, models.embedder)
        self.experts = {name: CachedExpert(spec.build()) for name, spec in self.specs.items()}
        self.fusion, self.synthetic_faces = (
            FusionModel.unpack(self.background.sections["committee"]),
            self.background.population.clear_faces,
        )
        self.albums, self.load, self.adapted = cache(self.albums), cache(self.load), cache(self.adapted)

    def albums(self, camera, clusters):
        """The domains, and each person's stills with the faces synthesised for those."""
        domains = find_domains(self.strangers) if camera else self.background.domains
        if not clusters:
            shares = [domain.share for domain in domains]
            parts = zip(*(list(vars(domain).values())[1:] for domain in domains), strict=True)
            domains = [Domain(1, *(np.average(part, 0, shares) for part in parts))]
        synthesiser = Synthesiser(Head(self.background.head), domains, self.synthetic_faces)
        return domains, [[*stills, *synthesiser.synthesise(stills)] for stills in self.gallery.values()]

    def adapted(self, name):
        adaptation = self.experts[name]._expert.adapt(self.synthetic_faces, self.strangers)
        return self.experts[name].adapted(adaptation) if adaptation else self.experts[name]

    def load(self, name, camera, synthesis, clusters, poses, cohort, adapts):
        """An index with this one expert in it, set up as the variant says."""
        domains, albums = self.albums(camera, clusters)
        expert = self.adapted(name) if camera and adapts else self.experts[name]
        if camera and expert.pose_models:
            expert = PoseModels(expert, domains) if poses else _Pooled(expert)
            expert.pose_models = False  # or opening a profile would wrap it again
        # The key differs from the plain expert's, whose reference features are cached.
        spec = replace(self.specs[name], enrolment=({"variant": np.array([camera, clusters, poses, adapts])},))
        pool = LocalPool({name: spec}, self.background.population, lambda _: expert)
        templates = make_templates(expert, albums if synthesis else list(self.gallery.values()))
        bare = {person: {name: template} for person, template in zip(self.gallery, templates, strict=True)}
        stored = {p: {name: np.append(own[name], enrolled_conditions(self.gallery[p]))} for p, own in bare.items()}
        index = GalleryIndex.empty(pool).upsert(stored)
        if camera and cohort:
            strangers = describe(expert, self.strangers[: None if expert.scans else SLOW_COHORT])
            pool.open_profile(name, _PROFILE, CameraModel(domains, {}, {"strangers": strangers}))
            pool.upsert(index.by_entry(bare, [name]), _PROFILE)
        return index

    def search(self, indexes, profile):
        """All the experts together. Their indexes have the same people in the same slots."""
        experts = {name: spec.kind for name, spec in self.specs.items()}
        index = replace(next(iter(indexes.values())), pool=_JoinedPool(self.specs, indexes), experts=experts)
        faces = [face for _, face in self.asked]
        return Search(index, faces, conditions_of(faces), profile).run(indexes)

    def figures(self, table: ScoreTable, experts):
        """How many probes come first, how many of those are above 99% of strangers, and how many probes there are."""
        own = table.of(experts)
        merged = self.fusion.fuse(self.fusion.terms(own), own).scores
        is_probe, best = np.array([row.role == "probe" for row, _ in self.asked]), merged.max(1)
        right = is_probe & (
            table.people[np.arange(len(best)), merged.argmax(1)] == [row.person for row, _ in self.asked]
        )
        level = np.quantile(best[~is_probe], 0.99) if not is_probe.all() else -np.inf
        return np.array([right.sum(), (right & (best > level)).sum(), self.probes])

    def variants(self):
        """By variant: the committee with the embedder and without, and each expert alone on the same shortlists."""
        results, tables = {}, {}
        for title, changes in VARIANTS.items():
            how = SimpleNamespace(**_DEFAULTS | changes)
            settings = how.camera, how.synthesis, how.clusters, how.poses, how.cohort
            if (key := (*settings, how.fixed)) not in tables:
                tables[key] = self.search(
                    {n: self.load(n, *settings, n not in how.fixed) for n in self.experts},
                    _PROFILE if how.camera and how.cohort else "",
                )
            present = [name for name in self.experts if name != how.absent]
            committees = {"with": present, "without": [name for name in present if name != Embedding.name]}
            committees |= {name: [name] for name in present}
            results[title] = {name: self.figures(tables[key], experts) for name, experts in committees.items()}
        return results


class _JoinedPool(LocalPool):
    def __init__(self, specs, indexes):
        self.specs, self._indexes = specs, indexes

    def request(self, calls, background=False):
        return {name: self._indexes[name].pool.request({name: call})[name] for name, call in calls.items()}


class _Pooled(CachedExpert):
    def __init__(self, expert):
        super().__init__(expert)
        self.synthetic = True


def split_by_person(name):
    """Two protocols: each half of the people in turn are probes, and the other half's probes calibrate."""
    rows = studies.protocol(name)
    people = sorted({row.person for row in rows})
    return [
        [
            row if row.person in half else replace(row, role="calibrate")
            for row in rows
            if row.person in half or row.role == "probe"
        ]
        for half in (people[::2], people[1::2])
    ]


def ablations(name):
    protocols = split_by_person(name) if name.startswith("frmdb") else [studies.protocol(name)]
    runs = [Experiment(rows, name.startswith("yaleb")).variants() for rows in protocols]
    return {
        title: {pool: sum(run[title][pool] for run in runs) for pool in committees}
        for title, committees in runs[0].items()
    }
