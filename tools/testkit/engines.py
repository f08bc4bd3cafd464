"""The server's engine, with shortcuts for tests that run it in their own process."""

from facequorum.server.engine import Engine
from facequorum.server.recognition.requests import NewSample, RecognitionRequest


class LocalEngine(Engine):
    def add(self, name, probes, force=False):
        return self.enroll(name, [NewSample.of(probe, str(id(probe)).encode()) for probe in probes], force)

    def decide(self, probes, **asking):
        """Each face as a picture of its own."""
        return [
            answer.decisions[0] for answer in self.vote([RecognitionRequest([probe], **asking) for probe in probes])
        ]
