"""The server's engine, with shortcuts for tests that run it in their own process."""

from facequorum.server.engine import Engine
from facequorum.server.recognition.requests import NewSample, RecognitionRequest
from facequorum.server.search.pool import LocalPool


class FaultyPool(LocalPool):
    """`intercept(expert, method)` is called before each request. It may block, or give a `Failure` to reply with."""

    def intercept(self, expert, method):
        return None

    def request(self, calls, background=False):
        failures = {e: failure for e, call in calls.items() if (failure := self.intercept(e, call.method.__name__))}
        return super().request({e: call for e, call in calls.items() if e not in failures}, background) | failures


class LocalEngine(Engine):
    @property
    def pool(self):
        return self.gallery.snapshot.index.pool

    def find(self, name):
        return self.gallery.read().find(name)

    def names(self, probes, **asking):
        return [decision.person.name for decision in self.decide(probes, **asking)]

    def add(self, name, probes, force=False):
        return self.enroll(name, [NewSample.of(probe, str(id(probe)).encode()) for probe in probes], force)

    def decide(self, probes, **asking):
        """Each face as a picture of its own."""
        return [
            answer.decisions[0] for answer in self.vote([RecognitionRequest([probe], **asking) for probe in probes])
        ]
