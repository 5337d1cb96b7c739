"""Cheaper ways to run the command line, for tests that do not need all of `tests.support`'s."""

import json
import sys

from click.testing import CliRunner

from sweep_lab.cli.main import sweepfarm


def json_in_process(*args):
    """What a command that succeeds prints with `--json`. It spares a process and its imports."""
    done = CliRunner().invoke(sweepfarm, [*map(str, args), "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def sweepfarm_with(constant, value):
    """The start of a command line, like `SWEEPFARM`, with one constant of the product changed."""
    module, name = constant.rsplit(".", 1)
    script = (
        f"import {module} as module; assert hasattr(module, {name!r}); module.{name} = {value!r}\n"
        "from sweep_lab.cli.main import main; main()"
    )
    return [sys.executable, "-P", "-c", script]
