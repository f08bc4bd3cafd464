"""Which new samples an enrolment must refuse, unless it is forced."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from facequorum.common.errors import Code
from facequorum.experts import Background
from facequorum.vision import Portrait

from ..search.index import GalleryIndex
from ..search.rates import ANCHOR
from ..store import StoredSample
from .comparison import Comparison, compare, largest_group
from .gallery import Gallery
from .quality import largest_flaw
from .recogniser import Recogniser
from .requests import EnrolmentRequest, NewSample, Refusal
from .templates import portraits

T = TypeVar("T")

DUPLICATE_SCORE = 3.0
"""A face that scores this high for another person is taken to be theirs. One stranger's in 1,000 does."""
_ALIKE = DUPLICATE_SCORE - 1
"""Two faces that score this high against each other might reach `DUPLICATE_SCORE`, once one is in a template."""
_FEW = 3

Refusals = dict[NewSample, Refusal]


def a_few(photos: Sequence[T]) -> list[T]:
    """Spread from the first to the last, to stand for them all."""
    return [photos[at] for at in np.linspace(0, len(photos) - 1, min(len(photos), _FEW), dtype=int)]


def is_complete(index: GalleryIndex) -> bool:
    return index.available() == index.experts.keys()


def originals(samples: Sequence[NewSample], earlier: Sequence[StoredSample]) -> list[NewSample | None]:
    """For each sample, the first from the same file or with the same crop, or None if that is among the `earlier`."""
    first: dict[bytes, NewSample | None] = {key: None for sample in earlier for key in sample.identity}
    found = []
    for sample in samples:
        found.append(next((first[key] for key in sample.stored.identity if key in first), sample))
        first = dict.fromkeys(sample.stored.identity, found[-1]) | first
    return found


def unseen(samples: Sequence[NewSample], earlier: Sequence[StoredSample]) -> list[NewSample]:
    return list(dict.fromkeys(filter(None, originals(samples, earlier))))


class Screening:
    """For one call, with the writer lock held. It compares the call's faces and a few earlier ones, once."""

    def __init__(
        self, gallery: Gallery, recogniser: Recogniser, background: Background, requests: Sequence[EnrolmentRequest]
    ) -> None:
        self._gallery, self._recogniser, self._background = gallery, recogniser, background
        faces, self._rows = dict[bytes, Portrait](), dict[bytes, int]()
        self._comparison = Comparison(np.zeros((1, 1)), np.zeros((1, 1)))
        if all(request.force for request in requests):
            return
        for request in requests:
            earlier = gallery.store.samples(person.id) if (person := gallery.snapshot.get(request.name)) else []
            new = unseen(request.samples, earlier)
            faces |= {sample.stored.image: sample.portrait for sample in new}
            if new and not request.force:
                faces |= zip((sample.image for sample in a_few(earlier)), portraits(a_few(earlier)), strict=True)
        self._rows = {image: row for row, image in enumerate(faces)}
        if len(faces) > 1:
            self._comparison = compare(gallery.snapshot.index, recogniser.fusion, list(faces.values()))

    def must_follow(self, request: EnrolmentRequest, others: Sequence[EnrolmentRequest]) -> bool:
        """Whether it can be checked only once the others are enrolled: it shares a name, a file or perhaps a face."""
        if any(other.name == request.name for other in others):
            return True
        if request.force:
            return False
        own, theirs = ([sample.stored for r in some for sample in r.samples] for some in ([request], others))
        shared = {key for sample in own for key in sample.identity} & {key for s in theirs for key in s.identity}
        return bool(shared or (self._comparison.scores[np.ix_(self._find(own), self._find(theirs))] > _ALIKE).any())

    def refusals(self, requests: Sequence[EnrolmentRequest], earlier: Sequence[Sequence[StoredSample]]) -> Refusals:
        """For requests of which none `must_follow` another. A sample that repeats another is not listed."""
        new = [[] if r.force else unseen(r.samples, own) for r, own in zip(requests, earlier, strict=True)]
        refused = self._poor([*chain(*new)])
        refused |= self._same_file([sample for sample in chain(*new) if sample not in refused])
        left = {r.name: [s for s in own if s not in refused] for r, own in zip(requests, new, strict=True)}
        refused |= self._someone_else(left)
        for (name, samples), own in zip(left.items(), earlier, strict=True):
            refused |= self._not_the_person(name, [sample for sample in samples if sample not in refused], own)
        return refused

    def _poor(self, samples: Sequence[NewSample]) -> Refusals:
        flaws = {sample: largest_flaw(sample.portrait, self._background) for sample in samples}
        return {sample: Refusal(Code.POOR_FACE, flaw.advice, flaw.reason) for sample, flaw in flaws.items() if flaw}

    def _same_file(self, samples: Sequence[NewSample]) -> Refusals:
        owners = zip(samples, self._gallery.store.owners([sample.stored for sample in samples]), strict=True)
        message = 'This picture is already enrolled as "{}": use another.'
        return {sample: Refusal(Code.ALREADY_ENROLLED, message.format(name)) for sample, name in owners if name}

    def _someone_else(self, people: Mapping[str, Sequence[NewSample]]) -> Refusals:
        """Once one of a person's new faces is clearly another's, so is any that would merely be given that name."""
        faces = [sample.portrait for own in people.values() for sample in own]
        matches = iter(self._recogniser.top_matches(self._gallery.snapshot, faces, rate=10**-DUPLICATE_SCORE))
        refused, message = Refusals(), 'This face is already enrolled as "{}": use that name.'
        for name, own in people.items():
            others = {sample: best for sample in own if (best := next(matches)) and best.name != name}
            clear = {best.name for best in others.values() if best.score >= DUPLICATE_SCORE}
            for sample, best in others.items():
                if best.name in clear and best.score >= ANCHOR:
                    refused[sample] = Refusal(Code.ALREADY_ENROLLED, message.format(best.name))
        return refused

    def _not_the_person(self, name: str, samples: Sequence[NewSample], earlier: Sequence[StoredSample]) -> Refusals:
        """The earlier photos say who the person is. For someone new, the largest group of the new ones does."""
        if not samples:
            return {}
        known = self._find(earlier)
        groups = self._comparison.groups([*known, *self._find([sample.stored for sample in samples])])
        if known:
            counts = np.bincount(groups[: len(known)], minlength=groups.max() + 1)
            belongs = counts[groups[len(known) :]] == counts.max()
            code, message = Code.DIFFERENT_PERSON, f'This is not the person enrolled as "{name}": check the name.'
        elif (belongs := largest_group(groups)).any():
            code, message = (
                Code.DIFFERENT_PERSON,
                f'This is not the person in the other pictures of "{name}": leave it out.',
            )
        else:
            code = Code.MIXED_PEOPLE
            message = f'The pictures of "{name}" show different people, none more than the rest: send only theirs.'
        return {sample: Refusal(code, message) for sample, kept in zip(samples, belongs, strict=True) if not kept}

    def _find(self, samples: Sequence[StoredSample]) -> list[int]:
        """The rows of those that were compared."""
        return [self._rows[sample.image] for sample in samples if sample.image in self._rows]
