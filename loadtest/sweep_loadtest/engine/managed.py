"""The master under `sweepfarm load`, which gives it one test and reads its reports."""

from typing import Any

import gevent
import msgspec

from sweep_loadtest.engine.config import Adjustment, LoadTest
from sweep_loadtest.engine.link import Exiting, Listening, ParentLink
from sweep_loadtest.engine.master import BEGUN_AFTER_S, LoadMaster, Message, UserShape
from sweep_loadtest.engine.shapes import SHAPES
from sweep_loadtest.engine.stats import GeneratorReport
from sweep_loadtest.engine.workload import GeneratorWorkload


class ManagedMaster(LoadMaster):
    def __init__(self, workload: GeneratorWorkload, environment: Any, parent: ParentLink) -> None:
        super().__init__(workload, environment)
        self._parent, test = parent, parent.test
        if not test.has_own_shape:
            do_users_vary = not test.rate and test.curve != SHAPES["steady"]
            shape = UserShape(environment, test.curve, test.length_s) if do_users_vary else None
            environment.shape_class = shape
        environment.events.quit.add_listener(self._say_goodbye)
        parent.send(Listening(self._metrics.serve(*parent.metrics_at)))

    def _test(self) -> LoadTest:
        # No sooner: Locust would begin the test even after `quit`.
        gevent.spawn_later(BEGUN_AFTER_S, self._follow_parent)
        return self._parent.test

    def _forward(self, report: GeneratorReport, encoded: bytes) -> None:
        self._parent.send(encoded)

    def _say_goodbye(self, **_: object) -> None:
        self._parent.send(Exiting(self._environment.process_exit_code))

    def _follow_parent(self) -> None:
        """Make each adjustment that the parent sends, and quit when it closes its end."""
        for adjustment in self._parent.adjustments():
            if not self._is_stopping:
                self._adjust(adjustment)
        if not self._is_stopping:
            self._runner.quit()

    def _adjust(self, adjustment: Adjustment) -> None:
        self._runner.send_message(Message.ADJUST, msgspec.to_builtins(adjustment))
        users, options = adjustment.users, self._options
        if users and users != options.num_users:
            at_once, options.num_users = max(users, options.num_users), users
            if not self._environment.shape_class:  # a shape reads the options every second
                self._runner.start(users, at_once)
