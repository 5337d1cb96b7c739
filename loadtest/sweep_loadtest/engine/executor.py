"""The part of a generator that makes the load: our own requests, or a locustfile's tasks."""

from abc import ABC, abstractmethod

from gevent.event import Event

from sweep_loadtest.engine.config import GeneratorConfig
from sweep_loadtest.engine.recorder import Recorder


class Executor(ABC):
    """Its generator calls `prepare`, sets `has_begun`, dispatches what is due, and calls `finish`.

    Attributes:
        config: The generator replaces it when the test is adjusted.
    """

    def __init__(self, config: GeneratorConfig, recorder: Recorder) -> None:
        self.config = config
        self.recorder = recorder
        self.has_begun, self.is_stopped = Event(), Event()

    @property
    @abstractmethod
    def users(self) -> int:
        """How many users it has now."""

    @abstractmethod
    def prepare(self) -> None:
        """Get ready, so that the test's first moments are like the rest."""

    @abstractmethod
    def dispatch(self, due: float) -> None:
        """Start one arrival of the open model, without blocking."""

    @abstractmethod
    def finish(self) -> None:
        """Await every measured request, now that the test is over, and clean up."""

    def adjust(self, config: GeneratorConfig) -> None:
        self.config = config
