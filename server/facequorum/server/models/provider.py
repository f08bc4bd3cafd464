"""The networks that a running server has, which may arrive after it has started."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from facequorum.vision import open_detector
from facequorum.vision.liveness import open_checker

from ..errors import ServiceError
from .hub import default_models, find_models
from .manifest import Models

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS, MAX_RETRY_SECONDS = 2.0, 300.0


class ModelProvider:
    def __init__(self, folder: Path | None) -> None:
        self._use(find_models(folder))

    @contextmanager
    def retrying(self, on_arrival: Callable[[Models], None]) -> Iterator[None]:
        """While the block runs, keep trying a download that has failed. `on_arrival` is called for the embedder."""
        stop = threading.Event()

        def retry() -> None:
            pause = FIRST_RETRY_SECONDS
            while self.models.is_awaited and not stop.wait(pause):
                pause = min(2 * pause, MAX_RETRY_SECONDS)
                try:
                    if (models := default_models()).embedder and not self.models.embedder:
                        on_arrival(models)
                    self._use(models)
                    if models.is_awaited:
                        log.warning("%s", models.note)
                    else:
                        log.info("The pretrained networks have been downloaded, and are being taken into use")
                except (ServiceError, OSError) as error:
                    log.warning("The downloaded networks cannot be used yet. %s", error)

        threading.Thread(target=retry, name="download", daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _use(self, models: Models) -> None:
        self.detector, self.liveness, self.models = (
            open_detector(models.detector),
            open_checker(models.liveness),
            models,
        )
