"""Whole contests against a server with tails, errors, few handlers and changing settings."""

import asyncio
import json
from dataclasses import replace
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from sweep_core.errors import ExitCode
from sweep_core.schedule_file import parse_schedule
from sweep_core.wire import Endpoint
from sweep_farm.client.pool import Pool
from sweep_farm.policy import Hedge
from sweep_farm.simulator.forecast import Question, forecast
from sweep_farm.worker.calls import GameCall
from sweep_farm.worker.context import ShardConfig, ShardContext
from sweep_lab.contest import contest_stage
from sweep_lab.runtime.servers import local_server
from tests.farm.contests import QUICK, SETTINGS, exit_code, get, play, until
from tests.support import free_port

TAILS = {name: "p50=8,p99=80" for name in QUICK if name.startswith("LATENCY")}


@pytest.fixture(scope="module")
def stage():
    with contest_stage(most_workers=1) as started:
        yield started


def patch(url, **variables):
    headers = {"Authorization": "Bearer key", "Content-Type": "application/json"}
    request = Request(f"{url}/settings", json.dumps(variables).encode(), headers, method="PATCH")
    build_opener(ProxyHandler({})).open(request, timeout=30).close()


def test_perfect_stays_perfect_under_everything_at_once(stage):
    limits = {"ERRORS__ALL": "15%", "APP__HANDLERS": 16, "APP__QUEUE": 8}
    with local_server(SETTINGS.changed(TAILS | limits)) as server:
        summary = play(
            stage, *server.urls, duration_s=3, workers=1, timeout_s=0.02, hedge=Hedge(50)
        )
        stats = get(server.urls[0], "/stats")
    assert summary["boards"] == summary["perfect_boards"] == stats["perfect"] >= 4
    assert (summary["score_exact"], stats["outstanding"]) == (stats["score"], 0)
    causes = {cause.partition(": ")[2] for cause in summary["failures"]}
    assert causes == {"injected error", "the queue was full", "no reply within --timeout"}
    assert summary["errors"] == summary["expected_errors"] > 0.1 * summary["requests"]
    assert (exit_code(summary), summary["outages"], summary["faults"]) == (0, [], {})
    assert summary["hedges"] > 0


def test_a_hedge_copies_only_late_questions_and_the_strategy_gets_one_reply(stage):
    Path("asks.py").write_text(
        "from sweep_farm.strategy import Strategy, Wake, ask_blank\n"
        "class Asks(Strategy):\n"
        "    def play(self, replies, elapsed_s):\n"
        "        if not hasattr(self, 'out'):\n"
        "            self.out = set(range(30))\n"
        "            return [*map(ask_blank, self.out), Wake(0.9)]\n"
        "        for reply in replies:\n"
        "            self.out.remove(reply.cell)\n"
    )
    settings = SETTINGS.changed({"LATENCY__IS_SPACE_BLANK": "samples:1,600", "APP__MAX_BOARDS": 10})
    options = {"strategy": "asks.py:Asks", "duration_s": 0.5, "hedge": Hedge(fixed_s=0.3)}
    summary = play(stage, settings=settings, workers=1, **options)
    assert (summary["boards"], summary["tracebacks"]) == (10, [])
    assert summary["hedges"] == pytest.approx(300 / 2, abs=45)
    assert summary["hedges_won"] == pytest.approx(300 / 4, abs=40)


def test_a_small_pool_is_named_as_the_limit_and_was_predicted(stage):
    settings = SETTINGS.changed({"APP__HANDLERS": 4})
    summary = play(stage, settings=settings, workers=1, strategy="blind")
    assert summary["limited_by"] == "handlers"
    assert (summary["advice"][0]["setting"], summary["advice"][0]["value"]) == (
        "APP__HANDLERS",
        "8",
    )
    predicted = forecast(settings, Question("blind", duration_s=1), effort_s=0.1)
    assert summary["requests_per_second"] == pytest.approx(
        predicted["requests_per_second"], rel=0.2
    )


def test_a_schedule_is_followed_and_reported_once_for_all_shards(stage):
    change = {"time": 0.5, "label": "more", "APP__MAX_BOARDS": 9, "LATENCY__SCALE": 2}
    script = until(lambda state: state.peak_open_boards > 4 and state.elapsed_s > 1.5)
    summary = play(stage, workers=1, shards=2, schedule=parse_schedule([change]), script=script)
    [reported] = summary["changes"]
    assert reported["variables"] == {"APP__MAX_BOARDS": "9", "LATENCY__SCALE": "2"}
    assert 0.5 <= reported["time_s"] < 1
    assert (summary["settings"]["APP__MAX_BOARDS"], summary["boards_outstanding"]) == ("4", 9)
    hits = next(row for row in summary["endpoints"] if row["endpoint"] == "hit")
    assert 15 < hits["injected_ms"] < 30
    assert (summary["perfect_share"], summary["errors"]) == (1, 0)


def test_a_retry_waits_as_long_as_the_latest_settings_need():
    async def resend():
        config = ShardConfig("", SETTINGS, True, {Endpoint.FLAG: 0.02}, 8, paced=False)
        shard = ShardContext(config, Pool(f"http://127.0.0.1:{free_port()}", 8), *[None] * 3)
        (call := GameCall()).start(shard, Endpoint.FLAG, None)
        shard.config = replace(config, longest_wait_s={Endpoint.FLAG: 7})
        call.resend()
        shard.pool.close()
        return call.expected_s

    assert asyncio.run(resend()) == 7


def test_a_patch_that_fails_every_hit_ends_the_run_soon_and_unsound(stage):
    with local_server(replace(SETTINGS, admin_token="key")) as server:

        def script():
            yield from until(lambda state: state.total.boards)
            patch(server.urls[0], ERRORS__HIT="100%")
            yield from until(lambda state: state.changes)

        summary = play(stage, *server.urls, workers=1, script=script())
        assert get(server.urls[0], "/stats")["outstanding"] == 0
    assert summary["faults"]["boards_cut_short"] == 4
    assert summary["duration_s"] < 15
    assert exit_code(summary | {"status": "finished"}) == ExitCode.INVALID_RUN
