"""`--junit` and `--markdown`, from made-up and stored results."""

import os
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

import sweepfarm
from sweep_core.errors import ExitCode, InputError, UnreachableError
from sweep_lab.cli.main import sweepfarm as cli
from sweep_lab.experiments.result import ExperimentResult
from sweep_lab.reports.checks import CheckReport, CheckStatus, CiCheck, TextTable
from sweep_lab.reports.junit import junit_xml
from sweep_lab.reports.markdown import MOST_ROWS, markdown
from sweep_lab.results.ci_files import CiFiles
from sweep_lab.results.result import UnsavedResultError, saving
from sweep_lab.workloads.load.result import LoadResult
from tests.lab.experiments.made_up import V1, experiment, stored
from tests.support import SWEEPFARM, free_port

XML, MD = Path("ci/junit.xml"), Path("ci/summary.md")
FILES = {"junit": XML, "markdown": MD}
FLAGS = f"--junit={XML}", f"--markdown={MD}"
HELD = {"expression": "p99<80ms", "value": 50.0, "passed": True}
MISSED = {"expression": "p50<10ms", "value": 35.0, "passed": False}
VALID, COMPLETED = "the result is valid", "the command completed"
PLAN = "[vary]\nLATENCY__HIT = [10, 50]"
UNCHANGED = str(V1 / "load-experiment"), str(V1 / "load-experiment")


def verdicts(code):
    """Each case that did not pass, with its tag, once both files are seen to agree with `code`."""
    suite = ElementTree.parse(XML).find("testsuite")
    found = {case.get("name"): e.tag for case in suite for e in case if e.tag != "system-out"}
    tags = list(found.values())
    counts = [int(suite.get(each)) for each in ("tests", "failures", "errors", "skipped")]
    assert counts == [len(suite), *map(tags.count, ("failure", "error", "skipped"))]
    assert bool({"failure", "error"} & set(tags)) == bool(code)
    [heading] = [line for line in MD.read_text().splitlines() if line.startswith("#")]
    assert heading.endswith(f"FAILED, with exit code {code:d}" if code else "passed")
    return found


def load_test(name="load", **changes):
    return LoadResult.read(stored(name) | {"thresholds": [HELD]} | changes)


def write(result, **files):
    with CiFiles("load", **FILES | files) as ci_files:
        ci_files.write(result)


def invalid(reason, **others):
    return {"valid": False, "passed": False, "invalid_reasons": [reason], **others}


@pytest.mark.parametrize(
    ("changes", "code", "expected"),
    [
        ({}, 0, {}),
        ({"thresholds": [HELD, MISSED], "passed": False}, 4, {"p50<10ms": "failure"}),
        (invalid("saturated"), 5, {VALID: "error", "p99<80ms": "skipped"}),
        (invalid("gone", lost_servers=["u"]), 3, {VALID: "error", "p99<80ms": "skipped"}),
        ({"interrupted": True}, 130, {VALID: "error", "p99<80ms": "skipped"}),
        ({"name": "capacity"}, 0, {}),
        (
            {"name": "capacity", "capacity_per_second": None, "passed": False, "thresholds": []},
            4,
            {VALID: "failure"},
        ),
        ({"passed": False}, 4, {COMPLETED: "error"}),  # though no check gives a reason
    ],
)
def test_a_load_test_s_files_agree_with_its_exit_code(changes, code, expected):
    write(result := load_test(**changes))
    assert result.exit_code == code
    assert verdicts(code) == expected
    assert "| latency, ms | count |" in MD.read_text()
    assert ("| requests/s | served/s |" in MD.read_text()) == bool(result.steps)


def test_a_failure_gives_its_figure_where_jenkins_and_gitlab_each_read_it():
    write(load_test(thresholds=[MISSED, MISSED], passed=False))
    assert verdicts(4).keys() == {"p50<10ms", "p50<10ms (2)"}
    failure = ElementTree.parse(XML).find("testsuite/testcase[@classname]/failure")
    assert failure.get("message") == failure.text == "35 ms"


def test_an_experiment_has_checks_for_each_setting():
    def thresholds(settings):
        return {"thresholds": [MISSED if settings["LATENCY__HIT"] == "50" else HELD]}

    write(ExperimentResult.of(store := experiment(f"rate = 5\n{PLAN}", lambda _: 2000)))
    assert verdicts(0) == {}
    store.trials = {key: each for key, each in store.trials.items() if not key.point}
    write(ExperimentResult.of(store))
    skipped = {"LATENCY__HIT=50: trials are sound": "skipped"}
    assert verdicts(130) == {"every trial ran": "error", **skipped}
    write(ExperimentResult.of(experiment(f"rate = 6\n{PLAN}", lambda _: 2000, others=thresholds)))
    assert verdicts(4) == {"LATENCY__HIT=50: p50<10ms": "failure"}
    store = experiment(PLAN, lambda _: 2000, bad=lambda s, n: (s["LATENCY__HIT"], n) == ("10", 1))
    write(ExperimentResult.of(store))
    assert verdicts(5) == {"LATENCY__HIT=10: trials are sound": "error"}
    assert "repeat 2: workers were lost" in MD.read_text()


def test_a_comparison_has_a_check_for_each_gated_figure():
    experiment(PLAN, lambda _: 2000, "before")
    experiment(PLAN, lambda s: 1500 if s["LATENCY__HIT"] == "50" else 2000, "slower")
    experiment(PLAN, lambda _: 2000, "unsound", bad=lambda _, repeat: repeat == 2)
    sweepfarm.compare("before", "before", **FILES)
    assert verdicts(0) == {}
    sweepfarm.compare("before", "slower", **FILES)
    assert verdicts(4) == {"LATENCY__HIT=50: points_per_second": "failure"}
    sweepfarm.compare("before", "unsound", **FILES)
    assert verdicts(5)["the results can be judged"] == "error"


@pytest.mark.parametrize(("flags", "code", "tag"), [((), 0, "skipped"), (["--strict"], 5, "error")])
def test_noise_fails_only_a_strict_comparison(flags, code, tag):
    done = CliRunner().invoke(cli, ["compare", *UNCHANGED, *flags, *FLAGS], standalone_mode=False)
    assert done.return_value == code
    assert set(verdicts(code).values()) == {tag}


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["load", "--server=127.0.0.1:{port}"], 3, "127.0.0.1"),
        (["load", "--rate=fast"], 2, "a rate is"),
        (["load", "--no-such-option"], 2, "No such option"),
        (["load", "--header", "Key:", "secret"], 2, "extra arguments"),
        (["experiment", "no-such-plan"], 2, "neither a file"),
        (["experiment", "handlers", "--show"], 2, "runs no trial"),
        (["compare", "no-baseline", "."], 2, "does not exist"),
    ],
)
def test_a_command_without_a_result_leaves_one_error_and_no_earlier_pass(arguments, code, cause):
    write(load_test())
    arguments = [each.format(port=free_port()) for each in arguments]
    done = CliRunner().invoke(cli, [*arguments, *FLAGS], standalone_mode=False)
    assert done.exception.exit_code == code
    assert verdicts(code) == {COMPLETED: "error"}
    assert cause in XML.read_text()
    assert "secret" not in XML.read_text() + MD.read_text()


def test_the_python_functions_write_their_errors_too():
    with pytest.raises(UnreachableError):
        sweepfarm.load(server=f"127.0.0.1:{free_port()}", **FILES)
    assert verdicts(3) == {COMPLETED: "error"}
    with pytest.raises(InputError):
        sweepfarm.experiment("no-such-plan", **FILES)
    assert verdicts(2) == {COMPLETED: "error"}


def test_an_earlier_pass_is_void_from_the_start_in_case_of_a_kill():
    write(load_test())
    with CiFiles("load", **FILES):
        assert verdicts(1) == {COMPLETED: "error"}
    with pytest.raises(KeyboardInterrupt), CiFiles("load", **FILES):
        raise KeyboardInterrupt
    assert verdicts(130) == {COMPLETED: "error"}


def test_a_result_that_could_not_be_saved_fails_and_keeps_its_figures():
    with pytest.raises(UnsavedResultError), CiFiles("load", **FILES), saving(load_test()):
        raise InputError("the disk is full")
    assert verdicts(2) == {COMPLETED: "error"}
    assert "p99&lt;80ms" in XML.read_text()


def test_nothing_is_put_in_a_new_folder_before_the_work_so_that_out_can_have_it():
    with CiFiles("load", **FILES):
        assert not any(XML.parent.iterdir())


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"junit": "mine.py"}, "no JUnit report of Sweepfarm's"),
        ({"markdown": "mine.py"}, "no Markdown report of Sweepfarm's"),
        ({"junit": "mine.py/junit.xml"}, "cannot write mine.py/junit.xml: mine.py is no folder"),
        ({"markdown": "."}, "Is a directory"),
        ({"junit": "same", "markdown": "./same"}, "the same file"),
    ],
)
def test_a_bad_path_is_refused_before_the_work(files, cause):
    Path("mine.py").write_text("mine")
    with pytest.raises(InputError, match=cause):
        sweepfarm.load(server=f"127.0.0.1:{free_port()}", **files)
    assert Path("mine.py").read_text() == "mine"


def test_markdown_is_added_to_a_file_with_other_text_and_to_a_step_s_summary(monkeypatch):
    write(load_test())
    report, notes, step = MD.read_text(), Path("notes.md"), Path("step_summary_1")
    for mine in "# Mine", f"{report}Mine, after a report":
        notes.write_text(mine)
        write(load_test(), markdown=notes)
        assert notes.read_text() == f"{mine}\n\n{report}"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(step))
    step.touch()
    for _ in range(2):
        write(load_test(), markdown=step)
    assert step.read_text() == f"{report}\n\n{report}"


def test_standard_output_takes_a_report_even_when_it_is_a_file():
    with Path("log").open("w") as log:
        command = [*SWEEPFARM, "compare", *UNCHANGED, "--markdown=/dev/stdout"]
        subprocess.run(command, stdout=log, check=True)
    printed, report = Path("log").read_text().split("<!--", 1)
    assert printed.startswith("setting")
    assert "sweepfarm compare passed" in report


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_output_that_cannot_be_written_fails_the_files_as_it_does_the_command():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*SWEEPFARM, "compare", *UNCHANGED, *FLAGS], stdout=full)
    assert verdicts(done.returncode)[COMPLETED] == "error"
    with pytest.raises(UnsavedResultError):
        write(load_test(), markdown=Path("/dev/full"))
    assert ElementTree.parse(XML).getroot().get("errors") == "1"


class Rendered(HTMLParser):
    """Markdown as a browser gets it: its tags, its cells, and the text that is outside code."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.cells, self.prose, self._open = set(), [], "", []
        self.feed(MarkdownIt().enable(["table", "strikethrough"]).render(text))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self._open.append(tag)
        self.cells += [""] * (tag == "td")

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        self.prose += "" if "code" in self._open else data
        if "td" in self._open:
            self.cells[-1] += data


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("GET /item?id=1&lt;2|a\\|b\\", None),
        ("<img src=x> </td> <!-- ]]> \"'", None),
        ("`a` ``b *c* _d_ __e__ p99_ms ~~f~~ [g](h) ![i](j) $k$", None),
        ("@all `@team`|@a\\@b #12 :tada: http://127.0.0.1/a_b_", None),
        ("one\n\n# two", "one # two"),
        ("\x00\x1b[1m\udc80\uffff\u202e é", "\\x00\\x1b[1m\\udc80\\uffff\\u202e é"),
    ],
)
def test_a_user_s_text_stays_text(text, shown):
    check, table = CiCheck(text, CheckStatus.FAILED, text), TextTable([text], [[text]], range(0))
    report = CheckReport("load", ExitCode.THRESHOLD_FAILED, [check], [table], [text])
    case = ElementTree.fromstring(junit_xml(report).encode()).find("testsuite/testcase")
    assert case.get("name") == case[0].text == (text if "\n" in text else shown or text)
    page = Rendered(markdown(report))
    assert page.cells == ["FAILED", *[shown or text] * 3]
    assert page.tags <= {"h2", "p", "table", "thead", "tbody", "tr", "th", "td", "code"}
    assert not any(each in page.prose for each in ("@", "#12", ":tada:", "://"))


def test_a_long_table_is_cut_short_but_shows_what_failed():
    passed = [CiCheck(str(n), CheckStatus.PASSED) for n in range(MOST_ROWS)]
    checks = [*passed, replace(passed[0], name="last", status=CheckStatus.FAILED)]
    text = markdown(CheckReport("experiment", ExitCode.THRESHOLD_FAILED, checks))
    assert "| FAILED | last |" in text
    assert "And 1 more." in text
