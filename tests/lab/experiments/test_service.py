"""Plans with a `[service]`: how they are read, and how the service is started and stopped."""

import json
import os
import socket
import sys
from contextlib import nullcontext
from pathlib import Path
from threading import Timer
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from sweep_core.errors import InputError
from sweep_lab.comparison import compare
from sweep_lab.experiments.plan import read_plan
from sweep_lab.experiments.runner import run_experiment
from sweep_lab.experiments.secrets import text_without_secrets
from sweep_lab.inputs.options import Placement
from sweep_lab.runtime.interrupts import StopRequests
from sweep_lab.runtime.masking import masked, masked_value
from sweep_lab.runtime.output_tail import KEPT_BYTES, output_tail
from sweep_lab.runtime.service import Service, ServiceError, running_service
from sweep_lab.workloads.load import LoadResult, LoadWorkload
from tests.lab.experiments.made_up import summary_of
from tests.support import free_port

# It answers with its environment and pid. /moved redirects, /slow never answers, and /die exits.
SHOP = """
import json, os, socket, time
print("starting with", os.environ.get("DB_PASSWORD"))
with socket.create_server(("127.0.0.1", int(os.environ["PORT"]))) as listener:
    while True:
        with listener.accept()[0] as client:
            request = client.recv(65536)
            if b"/die" in request:
                print("out of memory")
                os._exit(7)
            if b"/slow" in request:
                time.sleep(60)
            if request:
                status = b"302 Found\\r\\nLocation: /" if b"/moved" in request else b"200 OK"
                body = json.dumps({**os.environ, "pid": os.getpid()}).encode()
                client.sendall(b"HTTP/1.0 " + status + b"\\r\\n\\r\\n" + body)
"""
START = f"{sys.executable} -S shop.py"
SERVICE = {"service": {"command": START}}


@pytest.fixture(autouse=True)
def _shop(_in_an_empty_folder, monkeypatch):
    Path("shop.py").write_text(SHOP)
    monkeypatch.setattr("sweep_lab.reports.page.render", lambda _: "")  # charts are slow to draw


def get(url):
    with build_opener(ProxyHandler({})).open(url, timeout=30) as response:
        return json.load(response)


def started(command=START, stop=None, **options):
    service = Service(command, Path.cwd(), **options)
    return running_service(
        service, "127.0.0.1", os.environ, StopRequests() if stop is None else stop
    )


@pytest.fixture
def visits(monkeypatch):
    """Replaces each load test by one request, and lists the answers."""
    answers = []

    def visit(workload, _):
        (url,) = workload.servers
        answers.append(answer := get(url))
        if answer.get("MODE") != "fatal":
            return LoadResult.read(summary_of(50, "load"))
        with pytest.raises(ConnectionError):
            get(f"{url}/die")
        return LoadResult.read(summary_of(50, "load") | {"errors": 1})

    monkeypatch.setattr(LoadWorkload, "session", lambda *_: nullcontext(visit))
    return answers


def run(plan, out="out", **overrides):
    return run_experiment({"repeats": 1} | plan, overrides, Placement(), Path(out), fresh=False)


def test_names_in_capitals_are_the_service_s_and_the_rest_the_workload_s():
    fixed = {"WORKERS": 4, "TIMEOUT": 0.5, "timeout": "2s", "DEBUG": True, "APP__SEED": "x"}
    plan = read_plan(SERVICE | fixed | {"seed": 9, "vary": {"POOL+users": [[8, 1], [2, 3]]}})
    setup = plan.setups[0]
    assert (plan.design.command, setup.workload.timeout_s, setup.settings.seed) == ("load", 2, 9)
    assert setup.service.variables == {
        "WORKERS": "4",
        "TIMEOUT": "0.5",
        "DEBUG": "true",
        "APP__SEED": "x",
        "POOL": "8",
    }
    assert plan.design.sweeps[0].axes[0].positions == [8, 2]
    assert plan.setups[0].workload.forecast(None, 1, 1) is None
    assert read_plan(SERVICE | {"workers": 2}).design.command == "run"


@pytest.mark.parametrize(
    ("plan", "complaint"),
    [
        ({"service": "serve"}, "service is a table"),
        ({"service": {}}, "needs a shell line"),
        ({"service": {"command": "x", "rate": 5}}, "rate is not a key of .service."),
        ({"service": {"command": "x", "ready": "health"}}, "ready is a path"),
        ({"service": {"command": "x", "start_timeout": "soon"}}, "start-timeout: 'soon'"),
        ({"server": "127.0.0.1:1"}, "server cannot go with"),
        ({"vary": {"shards": [1, 2]}}, "shards cannot go with"),
        ({"command": "bench"}, "bench uses no server"),
        ({"db_pool": 2}, "written in capitals"),
        ({"DB-POOL": 2}, "DB-POOL is no variable's name"),
        ({"vary": {"POOL": [[1, 2]]}}, "POOL takes text"),
        ({"PORT": 0}, "PORT is from 1"),
        ({"seed": -1}, "seed=-1"),
        ({"scenario": {"a": SERVICE}}, "service is the whole plan's"),
        ({"vary": {"API_KEY": ["s3cret"], "rate": [0]}}, "^(?!.*s3cret).*a rate is above 0"),
    ],
)
def test_a_wrong_plan_is_refused_with_the_cause(plan, complaint):
    with pytest.raises(InputError, match=complaint):
        read_plan(SERVICE | plan)


def test_another_command_or_variable_is_another_experiment_but_a_renewed_secret_is_not():
    def digest(**changes):
        return read_plan(SERVICE | {"POOL": "x" * 99, "API_TOKEN": "a"} | changes).design.digest

    others = digest(POOL="x" * 100), digest(MORE=""), digest(service={"command": "x"})
    assert len({digest(), *others, digest(seed=2)}) == 5
    assert digest(API_TOKEN="b") == digest()


@pytest.mark.parametrize(
    ("name", "value", "is_shown"),
    [
        *((name, "1234", False) for name in ("DB_PASSWORD", "PGPASSWORD", "API_KEY", "DB_PASS")),
        ("SECRET_KEY_BASE", "abc", False),
        ("DATABASE", "host=db password=abc", False),
        ("PASSWORD_ROUNDS", "12", True),
        ("MAX_TOKENS", "100", True),
        ("KEYSPACE", "shop", True),
        ("BYPASS", "cache", True),
        ("AUTH", "false", True),
    ],
)
def test_a_secret_is_known_by_its_name(name, value, is_shown):
    assert (masked_value(name, value) == value) == is_shown


def test_a_command_that_only_names_its_secrets_is_shown_whole():
    command = 'app --token $TOKEN --no-auth --db pg://me:$DB_PASS@db --key="${KEY}" --port {port}'
    assert masked(command) == command


def test_secrets_are_neither_shown_nor_in_the_design():
    (path := Path("plan.toml")).write_text("""
        DB_PASSWORD = 'a s3cret'  # DB_PASSWORD = "older s3cret"
        PIN_KEY = 987_654
        DATABASE = "postgres://me:s3cret@db/shop"
        [service]
        command = "TOKEN=s3cret shop --api-key 's3cret too' --pool $POOL"
        [vary]
        "POOL+API_TOKEN" = [[2, "s3cret1"], [8, "s3cret2"]]
    """)
    design, shown = read_plan(path).design, text_without_secrets(path)
    for text in repr(design), shown:
        assert not any(secret in text for secret in ("s3cret", "987_654", "987654"))
        assert "postgres://me:<hidden>@db/shop" in text
        assert "TOKEN=<hidden> shop --api-key <hidden> --pool $POOL" in text
    assert design.points[1].label == "POOL=8, API_TOKEN=<hidden> #2"


def test_the_command_is_told_its_address_and_its_variables_never_reach_the_shell():
    command = "AT={host}:{port} OTHER={x}${port} " + START
    with started(command, ready="/", variables={"POOL": "$(touch ran); {port}"}) as running:
        env = get(running.url)
        shop = psutil.Process(env["pid"])
    assert (f"http://{env['AT']}", env["OTHER"]) == (running.url, "{x}")
    assert (env["POOL"], Path("ran").exists()) == ("$(touch ran); {port}", False)
    assert not shop.is_running()


def test_a_plan_s_own_port_is_used_only_if_it_is_free():
    variables = {"PORT": str(port := free_port())}
    with started(variables=variables) as running:
        assert running.url.endswith(f":{port}")
    with (
        socket.create_server(("127.0.0.1", port)),
        pytest.raises(ServiceError, match="already in use"),
        started(variables=variables),
    ):
        pass


@pytest.mark.parametrize(
    ("command", "ready", "timeout_s", "complaint"),
    [
        ("seq 100; exit 3", None, 30, r"(?s)code 3 before it was ready.*output:\n  81\n.*  100$"),
        ("sleep 60 &", None, 30, "must stay in the foreground. It printed nothing"),
        ("sleep 60", None, 0.1, "start-timeout of 0.1 s: nothing listens"),
        (START, "/moved", 2, "(?s)/moved answers 302.*starting"),
    ],
)
def test_a_failed_start_gives_its_cause_and_output(command, ready, timeout_s, complaint):
    with (
        pytest.raises(ServiceError, match=complaint),
        started(command, ready=ready, start_timeout_s=timeout_s),
    ):
        pass


def test_a_stop_ends_the_wait_for_a_service():
    stop = StopRequests()
    Timer(0.5, setattr, [stop, "count", 1]).start()
    with pytest.raises(KeyboardInterrupt), started(stop=stop, ready="/slow", start_timeout_s=30):
        pass


def test_only_the_end_of_a_long_output_is_kept():
    with output_tail() as tail:
        os.write(tail.file.fileno(), b"a line of a log\n" * 1_100_000)
        tail.trim()
        os.write(tail.file.fileno(), b"\x1b[31mlast\x1b[0m\n")
        assert os.fstat(tail.file.fileno()).st_size < 100
        assert tail.text().endswith("\na line of a log\nlast\n")
        assert len(tail.text()) < KEPT_BYTES + 100


def test_each_trial_has_a_new_service_and_one_that_dies_is_left_out(visits, capsys):
    result = run(SERVICE | {"vary": {"MODE": ["fine", "fatal"]}}, DB_PASSWORD="s3cret")
    assert sorted((each["MODE"], each["DB_PASSWORD"]) for each in visits) == [
        ("fatal", "s3cret"),
        ("fine", "s3cret"),
    ]
    assert not any(psutil.pid_exists(each["pid"]) for each in visits)
    problem = "the service ended with code 7 during the trial (out of memory)"
    assert (result.exit_code, [row["problems"] for row in result.rows]) == (5, ["", problem])
    assert "Its last output:\n  starting with <hidden>\n  out of memory" in capsys.readouterr().err
    assert Path("out/trials/0000-0.log").read_text() == "starting with <hidden>\n"
    assert not any(b"s3cret" in path.read_bytes() for path in Path("out").rglob("*.*"))


def test_trials_before_a_failed_start_are_reported_and_resumed(visits):
    command = f"if [ -e used ]; then echo in use; exit 1; fi; touch used; {START}"
    plan = {"service": {"command": command}, "vary": {"POOL": [1, 2]}}
    with pytest.raises(ServiceError, match=r"(?s)with POOL=.: .*code 1.*in use"):
        run(plan)
    assert json.loads(Path("out/summary.json").read_text())["trials_done"] == 1
    Path("used").unlink()
    assert (run(plan).trials_done, sorted(each["POOL"] for each in visits)) == (2, ["1", "2"])


@pytest.mark.usefixtures("visits")
def test_two_experiments_differ_in_their_variables_and_not_their_ports():
    for pool in (2, 8):
        run(SERVICE | {"POOL": pool} | ({"CACHE": "on"} if pool == 8 else {}), out=f"pool-{pool}")
    comparison = compare(Path("pool-2"), Path("pool-8"), tolerance=0.05)
    assert "Settings that differ: POOL from 2 to 8; CACHE from none to on." in comparison.notes


def test_a_real_load_test_meets_the_service_with_its_variables():
    service = {
        "command": f"{sys.executable} -m sweep_lab serve --port {{port}}",
        "ready": "/health",
    }
    result = run({"service": service, "duration": 1, "LATENCY__HIT": 7})
    summary = json.loads(Path("out/trials/0000-0.json").read_text())["summary"]
    assert (result.trials_done, summary["settings"]["LATENCY__HIT"]) == (1, "7")
    assert summary["requests"] > 0
