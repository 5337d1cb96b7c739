"""What `run` and `load` share in being steered, by hand or by a schedule."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from sweep_core.errors import InputError
from sweep_core.schedule import for_the_server, scheduled
from sweep_core.settings import ADMIN_TOKEN, Settings, load_settings
from sweep_core.shards import shard_settings
from sweep_farm.client.probe import ServerInfo, combined_settings
from sweep_lab.inputs.options import ServerOptions
from sweep_lab.steering import RunningTest, Steering
from sweep_lab.steering.admin import Admin
from sweep_lab.steering.controls import Control, read_scheduled
from sweep_lab.workloads.workload import Context


class SteeredTest(Steering):
    """The steering of one measurement. Making it refuses a schedule that cannot be followed.

    Args:
        servers: Those that `options` name; none if it starts its own.
        duration_s, controls, cap_for: As in `RunningTest`.
    """

    def __init__(
        self,
        options: ServerOptions,
        context: Context,
        servers: Sequence[ServerInfo],
        duration_s: float,
        controls: Mapping[str, Control],
        cap_for: Callable[[Mapping[str, str]], int],
    ) -> None:
        super().__init__(options.schedule, read_scheduled(options.followed, controls))
        self._duration_s, self._controls, self._cap_for = duration_s, controls, cap_for
        self._access, self._is_own = options.access, bool(options.own_shards)
        self._token, self._why_no_admin = context.settings.admin_token, ""
        changes = for_the_server(options.followed)
        if not self._is_own and (changes or context.is_steerable):
            self._find_token(servers)
        if changes and self._why_no_admin:
            raise InputError(f"the schedule changes the server, and {self._why_no_admin}")
        if changes:
            shard_settings(scheduled(combined_settings(servers), changes), len(servers))
        if context.page and context.is_steerable:
            context.page.controls.allow(self)

    def start(
        self, started_at: float, urls: Sequence[str], settings: Settings | None, **firsts: object
    ) -> None:
        """Begin, now that the test has. `firsts` are the controls' values that it has chosen."""
        why = self._why_no_admin
        admin = None if why else Admin(urls, self._access, self._token, self._is_own)
        controls = {
            name: replace(each, first=str(firsts.get(name, each.first)))
            for name, each in self._controls.items()
        }
        self.begin(
            RunningTest(started_at, self._duration_s, settings, admin, why, controls, self._cap_for)
        )

    def _find_token(self, servers: Sequence[ServerInfo]) -> None:
        try:
            if not (servers and all(server.settings for server in servers)):
                raise InputError("this server has no settings to change")
            self._token = self._token or load_settings().admin_token
            if not self._token:
                raise InputError(f"changing this server takes its {ADMIN_TOKEN}, which is not set")
            Admin([each.url for each in servers], self._access, self._token, False).check()
        except InputError as error:
            self._why_no_admin = str(error)
