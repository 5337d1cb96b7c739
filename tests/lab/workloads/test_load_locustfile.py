"""`--locustfile`, with files as users write them."""

import re
from pathlib import Path

import pytest

from sweep_core.errors import InputError
from sweep_lab.workloads.load import locustfile
from sweep_lab.workloads.load.options import LoadOptions
from sweep_loadtest.engine.names import MAX_NAMES, OTHER_NAMES
from tests.nginx import nginx
from tests.shop import counts, failed, loaded, shop

VISITORS = """
import time
from locust import FastHttpUser, HttpUser, LoadTestShape, TaskSet, constant, events, task
from pages import ITEM

@events.init_command_line_parser.add_listener
def _(parser):
    parser.add_argument("--rate", env_var="LOCUST_RATE")

@events.quitting.add_listener
def _(environment, **_):
    print("Locust counted", environment.stats.total.num_requests)
    environment.process_exit_code = int(environment.parsed_options.rate)

class Buyer(HttpUser):
    weight = 3
    wait_time = constant(0.2)

    def on_start(self):
        self.client.post("/login")
        time.sleep(0.2)

    def on_stop(self):
        self.client.post("/logout")

    @task
    def look(self):
        self.client.get(ITEM)

class Browser(FastHttpUser):
    @task
    class Errand(TaskSet):
        @task
        def look(self):
            with self.client.get("/missing", catch_response=True) as reply:
                reply.success()
            time.sleep(0.01)
            self.interrupt()  # which skips the pause

class Auditor(FastHttpUser):
    fixed_count = 1

    @task
    def audit(self):
        with self.client.get("/audit", catch_response=True) as reply:
            reply.failure("the books\\x1b[2J of hunter2 are wrong")
        time.sleep(1000)

class Rush(LoadTestShape):
    def tick(self):
        return (5, 100) if self.get_run_time() < 1.5 else None
"""
ONE_TASK = """
import itertools, time
import gevent.queue, locust

class Visitor(locust.{kind}):
    host, ids = {host!r}, itertools.count()

    @locust.task
    def visit(self):
        {task}
"""


@pytest.fixture(scope="module")
def visitors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visitors")
    (folder / "pages.py").write_text("ITEM = '/item'")
    (folder / "visit.py").write_text(VISITORS)
    return folder / "visit.py"


def one_task(task, host, kind="FastHttpUser"):
    Path("visit.py").write_text(ONE_TASK.format(kind=kind, host=host, task=task))
    return "visit.py"


def test_a_file_runs_with_its_shape_hooks_options_and_modules(visitors, monkeypatch, capfd):
    monkeypatch.setenv("LOCUST_RATE", "3")
    monkeypatch.setenv("LOCUST_WORKER", "true")
    Path("locust.conf").write_text("master = true")
    with shop() as server, nginx(server.url, tls=True) as proxy:
        access = {"header": "X-Key: Key hunter2", "ca_cert": proxy.ca_cert}
        result = loaded(locustfile=visitors, server=proxy.url, **access)
    found, paths = counts(result), server.paths
    assert found["POST /login"] == paths["/login"] == paths["/logout"] == 3
    assert 0 <= paths["/item"] - found["GET /item"] <= 3 and found["GET /missing"]
    assert result.failures == {"GET /audit: the books [2J of <hidden> are wrong": 1}
    assert {visit.headers["x-key"] for visit in server.visits} == {"Key hunter2"}
    counted = int(re.search(r"Locust counted (\d+)", capfd.readouterr().err)[1])
    assert 0 <= paths.total() - counted <= 3  # each user may be stopped within a request
    assert result.locust_exit_code == 3 and "locust_exit_code<=0" in failed(result)
    assert result.duration_s < 10 and "cut short" not in str(result.invalid_reasons)


def test_a_rate_starts_one_task_for_each_arrival_by_weight(visitors, monkeypatch):
    monkeypatch.setenv("LOCUST_RATE", "0")
    with shop() as server:
        limits = "/item.p99<60s", "/items.errors<1"
        options = {"rate": 80, "duration": 1, "processes": 2, "threshold": limits}
        result = loaded(locustfile=visitors, server=server.url, **options)
    found, paths = counts(result), server.paths
    assert paths["/item"] + paths["/missing"] == result.tasks_per_second == 80 - result.unsent
    assert (found["GET /item"], found["GET /missing"]) == (paths["/item"], paths["/missing"])
    assert 50 <= paths["/item"] <= 70 and paths["/audit"] == 1
    assert paths["/login"] == paths["/logout"]
    assert failed(result)[0] == limits[1] and "no request was named /items" in result.describe()


def test_a_task_is_timed_from_when_it_was_due():
    task = 'self.client.get("/item")\n\n    def on_start(self):\n        self.client.get("/login")'
    with shop(lambda since_s, _: (3 - since_s) * (0.5 < since_s < 3)) as server:
        result = loaded(locustfile=one_task(task, server.url, "HttpUser"), rate=40, duration=2)
    [item] = (row for row in result.endpoints if row["endpoint"] == "GET /item")
    # Most of these waited for a user that the stall kept from logging in, and were then quick.
    assert item["count"] == 80 - result.unsent and item["p50_ms"] > 300


def test_slow_replies_at_the_end_errors_and_endless_names_are_all_accounted_for():
    task = "self.client.get(f'/{(n := next(self.ids))}'); 1 / (n != 3)"
    last = MAX_NAMES + 20
    with shop(lambda _, path: 60 * (int(path[1:]) > last)) as server:
        options = {"users": 1, "duration": 5, "timeout": 5, "threshold": f"/{last}.errors<1"}
        result = loaded(locustfile=one_task(task, server.url), **options)
    found = counts(result)
    assert found[OTHER_NAMES] == 20 and found[f"GET /{last}"] == 1
    assert result.failures == {f"{OTHER_NAMES}: no reply in time": 1}
    assert result.task_errors == 1 and "task_errors<=0" in failed(result)
    assert "ZeroDivisionError" in result.describe() and result.servers == [server.url]


def test_users_that_quit_cut_the_test_short():
    with shop() as server:
        task = 'self.client.get("/item"); self.environment.runner.quit()'
        result = loaded(locustfile=one_task(task, server.url), duration="1h", timeout="1h")
    assert result.exit_code == 5 and "cut short" in result.invalid_reasons[0]


def test_a_shape_s_end_awaits_requests_in_other_greenlets_and_stops_its_users_once():
    task = """gevent.spawn(self.client.get, "/slow"); gevent.queue.Queue().get()

    def on_stop(self):
        self.client.get("/logout")
        self.client.get("/gone")"""
    with shop(lambda _, path: 2 * (path == "/slow")) as server:
        result = loaded(locustfile=one_task(task, server.url), stages="0s:2,1s:2", timeout="1h")
    assert counts(result) == {"GET /slow": 2} and server.paths["/gone"] == 2


def test_users_that_end_as_they_start_do_not_flood_the_login():
    task = 'pass\n\n    def on_start(self):\n        self.client.get("/login").json()'
    with shop() as server:
        result = loaded(locustfile=one_task(task, server.url), rate=20, duration=1)
    assert server.paths["/login"] < 40 and result.task_errors
    assert (result.unsent, result.exit_code) == (20, 5)


@pytest.mark.parametrize(
    ("source", "cause"),
    [("import locust", "defines no User"), ("\nimport absent", r"(?s)line 2.*named 'absent'")],
)
def test_a_file_that_does_not_load_says_why(source, cause):
    Path("visit.py").write_text(source)
    with pytest.raises(InputError, match=cause):
        LoadOptions.parse({"locustfile": "visit.py"})


def test_a_cluster_gets_the_folder_without_what_is_hidden_or_too_large(monkeypatch):
    for name in ("t/data/a.csv", "t/.env", "t/venv/pyvenv.cfg", "t/results/x", "other", "own.py"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path(one_task("import own", None)).rename("t/visit.py")
    Path("t/visit.py").write_text("import own\n" + Path("t/visit.py").read_text())
    file = LoadOptions.parse({"locustfile": "t/visit.py"}).locustfile
    place, files = file.packed()
    assert (place, sorted(files)) == ("t/visit.py", ["own.py", "t/data/a.csv", "t/visit.py"])
    before = file.digest()
    Path("own.py").write_text("edited = True")
    assert file.digest() != before
    monkeypatch.setattr(locustfile, "MAX_SHIPPED_FILES", 2)
    with pytest.raises(InputError, match="a folder of their own"):
        file.packed()
