"""Whole contests on one real Ray, over real sockets, with faults made to order."""

import os
import signal
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from sweep_core.errors import InputError, UnreachableError
from sweep_core.schedule import scheduled
from sweep_core.settings import DEFAULT_LATENCIES, Change, parse_settings
from sweep_core.wire import QUESTIONS
from sweep_farm.driver.accounting import board_seconds
from sweep_farm.driver.limits import find_limit
from sweep_farm.driver.pool import WorkerSession
from sweep_farm.driver.window import RecentPlay
from sweep_farm.tracing.trace import Ending, count_of
from sweep_lab.contest import RunOptions, contest_stage
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.servers import local_server
from sweep_lab.workloads.run import RunResult, RunWorkload
from tests.farm.contests import (
    QUICK,
    SETTINGS,
    exit_code,
    get,
    original_server,
    play,
    play_traced,
    until,
    workers_under,
)
from tests.faulty_proxy import FAULTS, at_random, faulty_proxy
from tests.nginx import GUARDS, SECRET, nginx
from tests.server.contest.client import Client, raw_request
from tests.support import free_port, wait_until

NO_WAITS = {name: "0" for name in QUICK if name.startswith("LATENCY")}


@pytest.fixture(scope="module")
def stage():
    with contest_stage(most_workers=2) as started:
        yield started


@pytest.fixture
def url():
    with local_server(SETTINGS) as server:
        yield server.urls[0]


@pytest.fixture(scope="module")
def _shared_server():
    with local_server(SETTINGS) as server:
        yield server


@pytest.fixture
def used_url(_shared_server):
    """A server that others have played on, for tests that read none of its totals."""
    [url] = _shared_server.urls
    assert get(url, "/stats")["outstanding"] == 0, "an earlier test left boards open"
    return url


def strategy_that(does):
    """The spec of a user's strategy whose `play` is this one line."""
    Path("mine.py").write_text(
        "import os, sys, time\n"
        "from sweep_farm.strategy import Strategy, Think, Wake, hit\n"
        "class Mine(Strategy):\n"
        f"    def play(self, replies, elapsed_s): {does}\n"
    )
    return "mine.py:Mine"


def more_boards(count):
    before = (yield).total.boards
    return (yield from until(lambda state: state.total.boards >= before + count))


def test_every_figure_is_what_the_server_counted(stage, url):
    summary = play(stage, url)
    stats = get(url, "/stats")
    assert summary["score"] == get(url, "/score")["score"] > 0
    assert summary["score_exact"] == summary["server_score"] == stats["score"]
    assert summary["boards"] == summary["perfect_boards"] == stats["checked"] == stats["perfect"]
    assert summary["requests"] == pytest.approx(stats["requests"], abs=4)  # less the scores asked
    assert summary["p50_ms"] >= 10
    assert (summary["errors"], summary["notes"], stats["outstanding"]) == (0, [], 0)
    assert (exit_code(summary), summary["outages"], summary["failures"]) == (0, [], {})
    served = summary["requests"] - sum(row["abandoned"] for row in summary["endpoints"])
    assert summary["served_per_second"] == pytest.approx(served / summary["duration_s"], rel=1e-3)
    assert sum(summary["time_ms"].values()) == pytest.approx(
        sum(summary["board_ms"].values()), rel=0.02
    )


def test_the_traces_of_all_workers_add_up_to_the_run(stage, used_url):
    summary, traces = play_traced(stage, used_url, duration_s=0.2, trace=50)
    assert len(traces) == summary["boards"]
    assert {each.worker for each in traces} == {1, 2}
    assert sum(each.won - each.lost for each in traces) == summary["score_exact"]
    for row in (row for row in summary["endpoints"] if row["endpoint"] not in QUESTIONS):
        assert sum(count_of(each.requests[row["endpoint"]]) for each in traces) == row["ok"]
    assert all(0 <= each.began_s < summary["duration_s"] for each in traces)
    assert all("".join(each.rows).count("F") == 4 for each in traces)


def test_only_its_own_points_count_on_a_server_that_was_played_before(stage, url):
    first, second = play(stage, url, duration_s=0.2), play(stage, url, duration_s=0.2)
    assert first["score_exact"] + second["score_exact"] == get(url, "/stats")["score"]
    assert second["score_difference"] == 0


def test_shards_are_all_played_and_their_scores_added(stage):
    with local_server(SETTINGS, shards=3) as server:
        summary = play(stage, *server.urls)
        stats = [get(url, "/stats") for url in server.urls]
    assert all(each["checked"] and not each["outstanding"] for each in stats)
    assert summary["score_exact"] == sum(each["score"] for each in stats)
    assert not any(row["refused"] for row in summary["endpoints"])


def test_one_server_under_two_names_is_refused(stage, used_url):
    with pytest.raises(InputError, match="same server"):
        play(stage, used_url, used_url.replace("127.0.0.1", "localhost"))


def test_an_unreachable_server_is_named(stage):
    with pytest.raises(UnreachableError, match=r"cannot reach http://127\.0\.0\.1"):
        play(stage, f"http://127.0.0.1:{free_port()}")


def test_a_huge_cap_is_filled_only_as_far_as_the_workers_can_play(stage):
    shape = {"BOARD__LENGTH": 40, "BOARD__HEIGHT": 40, "APP__MAX_BOARDS": 100_000}
    settings = parse_settings(QUICK | NO_WAITS | shape)
    pause = strategy_that("return [] if elapsed_s > 0.2 else [Wake(0.3)]")
    summary = play(stage, settings=settings, strategy=pause, duration_s=0.1, workers=1)
    assert 0 < summary["boards"] < 200
    assert (summary["score_difference"], summary["server_boards_outstanding"]) == (0, 0)


def test_a_worker_that_is_too_busy_to_report_is_not_taken_for_dead(stage, used_url, monkeypatch):
    monkeypatch.setattr("sweep_farm.driver.pool.PING_AFTER_S", 0.2)
    monkeypatch.setattr("sweep_farm.driver.pool.PING_TIMEOUT_S", 2)
    summary = play(
        stage, used_url, strategy=strategy_that("time.sleep(3)"), duration_s=0.2, boards=2
    )
    assert (summary["boards"], summary["faults"]) == (2, {})
    assert summary["limited_by"] == "strategy"


def test_few_connections_still_give_perfect_boards(stage):
    summary = play(stage, connections=16, duration_s=0.3)
    assert summary["boards"] == summary["perfect_boards"] > 0


def test_a_strategy_that_raises_is_reported_and_its_boards_checked_in(stage, url):
    summary, traces = play_traced(stage, url, strategy=strategy_that("return 1 / 0"), duration_s=60)
    assert [each.ending for each in traces] == [Ending.RAISED] * 3
    assert summary["status"] == "strategy failed"
    assert "return 1 / 0" in summary["tracebacks"][0]
    assert (summary["limited_by"], summary["advice"]) == ("failures", [])
    stats = get(url, "/stats")
    assert (stats["checked"], stats["outstanding"]) == (summary["boards"], 0)


@pytest.mark.parametrize(
    ("does", "error"),
    [
        ("sys.exit(3)", "SystemExit: 3"),
        ("yield Think(lambda: 1 / 0)", "ZeroDivisionError"),
        ("return iter(lambda: hit(0), None)", "at most 20,000 orders outstanding"),
        ("yield Wake('1')", "Wake() needs a number of seconds"),
    ],
)
def test_other_slips_of_a_strategy_count_as_raising(stage, used_url, does, error):
    summary = play(stage, used_url, strategy=strategy_that(does), duration_s=0.01)
    assert error in summary["tracebacks"][0]
    assert summary["faults"] == {"strategy_failures": summary["boards"]}


def test_a_run_that_got_no_board_says_why_and_names_no_limit(stage, url):
    with Client(url) as other:
        for _ in range(SETTINGS.max_boards):
            other.exchange(raw_request("POST", "/board", ""))
    summary = play(stage, url, duration_s=0.05)
    assert (summary["boards"], summary["limited_by"]) == (0, "unknown")
    assert "Deals refused" in summary["notes"][0]
    assert "most deals were refused" in RunResult.read(summary).problems[1]


def test_a_strategy_that_ends_its_process_is_no_finished_run(stage, capsys):
    with original_server() as url:
        deadly = strategy_that("os._exit(1)")
        summary = play(stage, url, strategy=deadly, duration_s=0.01, workers=1)
        assert get(url, "/truth")["outstanding"] == 0
    assert summary["status"] == "workers lost"
    assert not capsys.readouterr().out  # where Ray would report the death


def test_a_second_stop_does_not_wait_long_for_an_endless_strategy(stage, used_url, monkeypatch):
    monkeypatch.setattr("sweep_farm.driver.contest.CUT_SHORT_SILENCE_S", 0.1)
    monkeypatch.setattr("sweep_farm.driver.supervisor.LAST_REPORTS_AWAITED_S", 0.1)
    monkeypatch.setattr("sweep_farm.driver.pool.STUCK_LIMIT_S", 3600)
    stop, stuck = StopRequests(), Path("stuck").absolute()

    def watch(_):
        stop.count = 2 * stuck.exists()

    endless = strategy_that(f"open({str(stuck)!r}, 'w'); time.sleep(3600)")
    options = RunOptions(60, endless, workers=1, boards=1)
    summary = stage.play(options, SETTINGS, [used_url], stop=stop, watch=watch)
    assert summary["faults"] == {"workers_lost": 1, "boards_reclaimed": 1}
    assert get(used_url, "/stats")["outstanding"] == 0


def test_a_second_stop_checks_in_boards_that_would_never_finish(stage, used_url):
    stop = StopRequests()

    def watch(state):
        stop.count = 2 if state.open_boards == 4 else stop.count

    waits = strategy_that("yield Wake(3600)")
    summary, [worst, *_] = play_traced(stage, used_url, stop, watch, duration_s=60, strategy=waits)
    assert (worst.ending, worst.pauses["Wake"][0].outcome) == (Ending.CUT_SHORT, "abandoned")
    assert (summary["status"], summary["faults"]) == ("interrupted", {"boards_cut_short": 4})
    assert summary["limited_by"] == "strategy"
    assert exit_code(summary | {"status": "finished"}) == 5
    assert get(used_url, "/stats")["outstanding"] == 0


def test_the_original_server_is_played_perfectly_at_the_cap_it_never_reports(stage):
    with original_server() as url:
        summary = play(stage, url, script=until(lambda state: state.elapsed_s >= 3))
        truth = get(url, "/truth")
    assert summary["score"] == int(truth["score"]) > 0
    assert summary["boards"] == summary["perfect_boards"] == truth["checked"] == truth["perfect"]
    assert summary["boards_outstanding"] == truth["most_outstanding"] == 4
    assert (summary["errors"], truth["outstanding"]) == (0, 0)
    assert summary["settings"]["BOARD__LENGTH"] == "6"
    # A hit's estimate depends on how busy the machine is; a question is timed before play.
    latency = parse_settings(summary["settings"]).latency
    assert all(latency[each] != DEFAULT_LATENCIES[each] for each in ("hit", "is_space_blank"))
    assert latency["hit"] != latency["board"]
    assert latency["is_space_blank"].quantile(0) >= 0.049


def test_contradictory_clues_cost_a_warning_and_not_the_run(stage):
    with original_server("mines-one-too-high") as url:
        summary = play(stage, url, script=until(lambda state: state.total.warnings))
        truth = get(url, "/truth")
    assert summary["score"] == int(truth["score"])
    assert summary["perfect_boards"] == truth["perfect"]
    assert any("contradict" in note for note in summary["notes"])
    assert (summary["tracebacks"], truth["outstanding"]) == ([], 0)


def kill_a_worker_and_see_it_replaced():
    yield from more_boards(4)
    workers_under(os.getpid())[0].kill()
    yield from until(lambda state: state.total.faults["workers_lost"])
    yield from until(lambda state: state.workers_alive == 2)
    yield from more_boards(4)


def test_a_killed_worker_s_boards_are_checked_in_and_it_is_replaced(stage):
    slow_hits = parse_settings(QUICK | {"LATENCY__HIT": "100", "LATENCY__FLAG": "100"})
    with local_server(slow_hits) as server:
        summary = play(stage, *server.urls, script=kill_a_worker_and_see_it_replaced())
        stats = get(server.urls[0], "/stats")
    assert summary["faults"]["workers_lost"] == 1
    assert (stats["outstanding"], stats["dropped"]) == (0, 0)
    assert stats["checked"] - stats["perfect"] <= summary["faults"].get("boards_reclaimed", 0) <= 2
    assert summary["score_exact"] == summary["server_score"] == stats["score"]
    assert (summary["boards"], summary["perfect_boards"]) == (stats["checked"], stats["perfect"])


def test_a_killed_worker_s_boards_are_checked_in_at_the_original_server_too(stage):
    slow = strategy_that("return [] if elapsed_s > 1 else [Wake(1.8)]")

    def script():
        yield from until(lambda state: state.open_boards == 4)
        workers_under(os.getpid())[0].kill()
        yield from until(lambda state: state.total.faults["workers_lost"])

    with original_server() as url:
        summary = play(stage, url, strategy=slow, script=script())
        truth = get(url, "/truth")
    assert (summary["faults"]["boards_reclaimed"], truth["outstanding"]) == (2, 0)
    assert summary["score"] == int(truth["score"])


def test_play_goes_on_when_the_server_is_killed_and_restarted(stage):
    port, slower = free_port(), {"LATENCY__HIT": "25"}
    with ExitStack() as running:
        [url] = running.enter_context(local_server(SETTINGS, port=port)).urls

        def script():
            yield from more_boards(4)
            running.close()
            down = yield from until(lambda state: not state.recent.has_answers)
            assert down.recent.faults["failed_connects"] < 20 * down.recent_s  # it backs off
            running.enter_context(local_server(parse_settings(QUICK | slower), port=port))
            yield from more_boards(8)

        summary = play(stage, url, script=script())
        stats = get(url, "/stats")
    assert stats["checked"] == stats["perfect"] > 0
    assert stats["outstanding"] == 0
    assert summary["score_exact"] > stats["score"]
    assert f"{url} restarted." in summary["notes"]
    assert any("LATENCY__HIT from 10,20 to 25" in note for note in summary["notes"])
    assert (summary["settings"]["LATENCY__HIT"], summary["outages"][0]["server"]) == ("25", url)
    assert not summary["score_difference"] or "restarted" in summary["score_difference_cause"]


def test_a_server_that_stays_away_ends_the_run_with_its_results(stage, monkeypatch):
    monkeypatch.setattr("sweep_farm.driver.servers.LAST_COUNT_AWAITED_S", 0.5)
    with local_server(SETTINGS) as server:

        def watch(state):
            if state.total.boards:
                server.processes[0].kill()
                for limit in ("OUTAGE_LIMIT_S", "OUTAGE_LIMIT_AT_THE_END_S"):
                    monkeypatch.setattr(f"sweep_farm.driver.contest.{limit}", 1)

        summary = stage.play(RunOptions(60, workers=1), SETTINGS, server.urls, watch=watch)
    assert (summary["status"], summary["limited_by"]) == ("server lost", "failures")
    assert summary["score"] > 0
    assert "boards_cut_short" not in summary["faults"]  # none could be checked in
    assert f"{server.urls[0]} did not answer at the end." in summary["notes"]


def test_the_other_shards_play_on_but_a_run_that_lost_one_does_not_pass(stage, monkeypatch):
    monkeypatch.setattr("sweep_farm.driver.servers.LAST_COUNT_AWAITED_S", 0.5)
    with local_server(SETTINGS, shards=2) as server:
        scores = []

        def watch(state):
            if state.total.boards:
                scores.append(state.score)
                server.processes[0].kill()
                monkeypatch.setattr("sweep_farm.driver.contest.OUTAGE_LIMIT_AT_THE_END_S", 2)

        summary = stage.play(RunOptions(3, workers=1), SETTINGS, server.urls, watch=watch)
    assert summary["status"] == "server lost"
    assert summary["score"] > scores[0]
    assert f"{server.urls[0]} did not answer at the end." in summary["notes"]


def test_with_a_twentieth_of_all_requests_failing_every_board_is_perfect_and_counted(stage, url):
    faults = [*(each for each in FAULTS if each != "swallow"), "drop", "502", "503", "early hints"]
    with faulty_proxy(url, at_random(0.05, faults)) as proxy:
        script = until(lambda s: max(proxy.flags.values(), default=0) > 2 and s.total.boards > 30)
        summary = play(stage, proxy.url, script=script)
    stats = get(url, "/stats")
    assert summary["boards"] == summary["perfect_boards"] == stats["checked"] == stats["perfect"]
    assert (stats["outstanding"], summary["score_exact"]) == (0, stats["score"])
    assert sum(summary["failures"].values()) == summary["errors"] > 0
    assert "/hit: status 502" in summary["failures"]
    assert exit_code(summary | {"status": "finished"}) == 0


def test_so_is_every_board_at_the_original_server(stage):
    moves = "/hit", "/flag"
    with original_server() as url, faulty_proxy(url, at_random(0.1, ["hang up"], moves)) as proxy:
        (summary, traces), truth = play_traced(stage, proxy.url), get(url, "/truth")
    assert summary["boards"] == summary["perfect_boards"] == truth["perfect"] == truth["checked"]
    assert {(each.points, each.won, each.perfect) for each in traces} == {(None, None, True)}
    assert traces[0].seconds == max(each.seconds for each in traces)
    assert summary["errors"] > 0


def test_a_gateway_s_400_is_an_error_though_it_looks_like_the_game_s(stage, url):
    once = dict.fromkeys(("/board", "/flag", "/get_space_value", "/check"), "400 in JSON")
    with faulty_proxy(url, lambda path: once.pop(path, None)) as proxy:
        summary, traces = play_traced(
            stage, proxy.url, boards=1, workers=1, duration_s=0.2, trace=9
        )
    lanes = [lane for each in traces for lane in each.requests.items()]
    assert {"board", "flag", "check"} <= {n for n, spans in lanes if any(s.failures for s in spans)}
    assert (summary["errors"], summary["perfect_share"]) == (4 - len(once), 1)
    assert (exit_code(summary), exit_code(summary | {"perfect_boards": 0})) == (0, 5)


def test_a_strategy_that_never_returns_is_named(stage, url, monkeypatch):
    monkeypatch.setattr(WorkerSession._result, "__defaults__", (0.3,))
    endless, script = strategy_that("time.sleep(3600)"), until(lambda s: s.total.faults)
    summary = play(stage, url, strategy=endless, workers=1, boards=1, script=script)
    assert "play() does not return" in summary["limit_reason"]


def test_a_request_that_is_told_to_wait_is_not_sent_again_sooner(stage, used_url):
    once = {"/flag": "429", "/board": "429", "/check": "429"}
    with faulty_proxy(used_url, lambda path: once.pop(path, None)) as proxy:
        summary = play(stage, proxy.url, boards=1, workers=1, script=until(lambda _: not once))
    assert summary["boards"] == summary["perfect_boards"]
    for at, _, request in (entry for entry in proxy.log if entry[1]):
        assert min(t for t, _, each in proxy.log if each == request and t > at) >= at + 1


def test_it_plays_through_nginx_with_tls_a_prefix_a_name_and_a_token(stage, used_url):
    with nginx(used_url, tls=True, prefix="/game", location=GUARDS) as proxy:
        typed = {"server": proxy.url, "header": f"Authorization: {SECRET}", "duration": 0.5}
        options = RunWorkload.parse(typed | {"ca_cert": proxy.ca_cert, "boards": 2})
        summary = stage.play(options, SETTINGS)
    assert (summary["errors"], exit_code(summary), summary["perfect_share"]) == (0, 0, 1)
    assert SECRET.split()[1] not in f"{summary} {options}"


def test_a_proxy_that_refuses_the_original_s_questions_is_an_error(stage):
    with original_server() as url, nginx(url, location=GUARDS) as proxy:
        typed = {"server": proxy.url, "header": f"Authorization: {SECRET}", "duration": 0.1}
        summary = stage.play(RunWorkload.parse(typed), SETTINGS)
    assert (exit_code(summary), summary["limited_by"]) == (5, "failures")
    assert summary["failures"]["/get_space_value: status 400"]
    assert summary["faults"]["boards_spoilt"] == summary["boards"]


@pytest.mark.parametrize(
    "limit",
    [
        {"connections": 768},
        {
            "http": "limit_req_zone $binary_remote_addr zone=z:1m rate=1000r/s;",
            "location": "limit_req zone=z burst=300 nodelay; limit_req_status 429;",
            "connections": 4096,
        },
    ],
)
def test_at_nginx_s_limits_the_workers_back_off_and_spoil_no_board(stage, limit):
    settings = parse_settings({"LATENCY__GET_SPACE_VALUE": 300, "LATENCY__IS_SPACE_A_MINE": 50})
    with local_server(settings) as server, nginx(server.urls[0], **limit) as proxy:
        script = until(lambda state: state.total.faults["connection_cuts"])
        summary = play(stage, proxy.url, workers=1, script=script)
    assert summary["boards"] == summary["perfect_boards"] > 0
    assert any("cut its connections" in note for note in summary["notes"])
    assert summary["limited_by"] != "server CPU"


def test_a_frozen_server_is_an_outage_with_its_times(stage):
    with local_server(SETTINGS) as server:

        def script():
            yield from more_boards(1)
            os.kill(server.pids[0], signal.SIGSTOP)
            yield from until(lambda state: state.outages)
            os.kill(server.pids[0], signal.SIGCONT)

        summary = play(stage, *server.urls, script=script())
    [outage] = summary["outages"]
    assert 1 <= outage["from_s"] < outage["to_s"] < summary["duration_s"]
    result = RunResult.read(summary | {"status": "finished"})
    assert result.exit_code == 5
    assert f"{server.urls[0]} from {outage['from_s']:.1f} to" in str(result)


def test_workers_stop_at_the_deadline_though_the_driver_is_stalled(stage, url):
    checked = []

    def stall(state):
        if state.elapsed_s >= 1 and not checked:
            time.sleep(2)
            checked.append(get(url, "/stats")["checked"])
            time.sleep(1.2)

    summary = stage.play(RunOptions(1.6, workers=1), SETTINGS, [url], watch=stall)
    assert summary["boards"] <= checked[0] + SETTINGS.max_boards
    assert (summary["overrun_s"] > 2, exit_code(summary)) == (True, 5)


def test_a_million_boards_are_not_dealt_past_the_deadline(stage):
    settings = parse_settings(QUICK | {"APP__MAX_BOARDS": 10**6, "LATENCY__BOARD": 500})
    nothing = strategy_that("pass")
    options = {"boards": 10**6, "connections": 64, "workers": 1, "duration_s": 0.2}
    summary = play(stage, settings=settings, strategy=nothing, **options)
    assert (summary["boards"], summary["server_boards_outstanding"]) == (64, 0)


def test_what_a_strategy_prints_reaches_the_driver_at_a_bounded_rate(stage, used_url):
    printed = []
    talker = strategy_that("print('line\\n' * 500, end='')")
    options = RunOptions(0.01, talker, workers=1, boards=1)
    boards = stage.play(options, SETTINGS, [used_url], watch=lambda s: printed.extend(s.printed))[
        "boards"
    ]
    assert printed == ["line"] * 20 + [f"(and {500 * boards - 20:,} more lines, not shown)"]


def test_a_slow_endpoint_is_named_with_its_share_and_so_is_a_low_number_of_boards(stage):
    slow = parse_settings(QUICK | {"LATENCY__CHECK": 2000})
    summary = play(stage, settings=slow, duration_s=0.1, boards=1, workers=1)
    assert (summary["limited_by"], summary["time_ms"]["check"]) == ("injected latency", 2000)
    assert "LATENCY__CHECK was " in summary["limit_reason"]
    advice = [(each["setting"], each["value"]) for each in summary["advice"]]
    assert advice == [("--boards", "2"), ("LATENCY__CHECK", "1000")]


def test_replies_that_never_come_are_given_up_on(stage, url):
    unspoilt = {"/board", "/hit", "/flag", "/check"}

    def swallow_the_first_of_each(path):
        if path in unspoilt and (path != "/check" or len(unspoilt) == 1):
            return unspoilt.remove(path) or "swallow"
        return None

    with faulty_proxy(url, swallow_the_first_of_each) as proxy:
        summary = play(stage, proxy.url, script=until(lambda _: not unspoilt))
    stats = get(url, "/stats")
    assert (stats["outstanding"], stats["checked"]) == (0, stats["perfect"])
    assert summary["faults"] == {"checks_in_doubt": 1}
    assert (summary["score_exact"], summary["boards"]) == (stats["score"], stats["checked"])
    assert summary["failures"]["/flag: no reply in time"] == 1


def test_boards_workers_and_strategy_change_in_mid_contest_and_no_board_is_lost(stage, used_url):
    changes, own = [], strategy_that("return [hit(0)] if not elapsed_s else []")

    def change(state, **options):
        changes.append(Change(state.elapsed_s, options))

    def script():
        change((yield), workers="3", boards="3", strategy="perfect")
        state = yield from until(lambda s: [w.report.open_boards for w in s.workers] == [1, 1, 1])
        change(state := (yield from until(lambda s: s.recent.perfect_boards)), workers="9")
        change(state, workers="1", strategy=own)
        yield from until(
            lambda s: len(s.workers) == 1 and s.recent.boards > s.recent.perfect_boards
        )

    summary = play(
        stage, used_url, script=script(), option_changes=changes, workers=1, strategy=own
    )
    assert summary["strategy"] == f"{own}, then perfect, then {own}"
    assert (summary["faults"], summary["score_difference"], summary["workers"]) == ({}, 0, 3)
    assert summary["server_boards_outstanding"] == 0 and len(summary["changes"]) == 3
    wait_until(lambda: len(workers_under(os.getpid())) == 1)


def test_the_present_limit_is_that_of_the_seconds_since_the_last_step(stage):
    recent, limits = RecentPlay(), []

    def script():
        while (state := (yield)).elapsed_s < 5:
            recent.add(state)
            window = recent.as_state()
            limits.append(find_limit(window, board_seconds(window)).reason)

    steps = (
        Change(0, {"LATENCY__BOARD": "250"}),
        Change(2.5, {"LATENCY__BOARD": "0", "LATENCY__CHECK": "250"}),
    )
    play(stage, settings=scheduled(SETTINGS, steps), script=script(), workers=1)
    assert "LATENCY__BOARD" in limits[2] and "LATENCY__CHECK" in limits[-1]


def test_only_deals_refused_in_a_handover_between_workers_are_excused(stage):
    with local_server(SETTINGS.changed({"LATENCY__CHECK": 700})) as server:
        with Client(server.urls[0]) as other:
            for _ in range(3):
                other.deal()
        changes = [Change(0.1, {"workers": "1"})]
        options = {"workers": 1, "strategy": "blind", "duration_s": 1.5}
        summary = play(stage, *server.urls, option_changes=changes, **options)
    assert "most deals were refused" in RunResult.read(summary).problems[0]
    handed_over = summary | {"handover_refusals": summary["endpoints"][0]["refused"]}
    assert RunResult.read(handed_over).problems == []
