"""Loads a locustfile, and writes what a test must know of it as JSON.

python -m sweep_loadtest.workloads.locustfile.inspection LOCUSTFILE OUTPUT

It takes a process of its own, because importing Locust patches the interpreter.
"""

import os
import sys
import sysconfig
import traceback
from dataclasses import dataclass
from pathlib import Path

import msgspec


@dataclass(frozen=True)
class LocustfileFacts:
    """What a locustfile defines.

    Attributes:
        hosts: Those that its user classes name.
        needs_a_host: Whether one of its HTTP users names none.
        classes: How many user classes it has that are chosen by weight.
        fixed_users: The users of those that have a `fixed_count` instead.
        modules: The files that it imported from beside it or from the working folder.
    """

    hosts: tuple[str, ...]
    needs_a_host: bool
    has_shape: bool
    classes: int
    fixed_users: int
    modules: tuple[str, ...]


def _inspect(path: Path) -> LocustfileFacts:
    from locust import FastHttpUser, HttpUser, User
    from locust.util.load_locustfile import load_locustfile

    before = set(sys.modules)
    found, shapes = load_locustfile(str(path))
    if not (classes := list(found.values())):
        sys.exit("it defines no User class; a file of pytest's tests is not supported")
    if own := [each.__name__ for each in classes if each.run is not User.run]:
        sys.exit(f"{own[0]} overrides run, which is Locust's own; give it tasks instead")
    files = (getattr(sys.modules[name], "__file__", None) for name in sys.modules.keys() - before)
    modules = (Path(file).absolute() for file in files if isinstance(file, str))
    return LocustfileFacts(
        hosts=tuple(dict.fromkeys(str(each.host) for each in classes if each.host)),
        needs_a_host=any(issubclass(c, HttpUser | FastHttpUser) and not c.host for c in classes),
        has_shape=bool(shapes),
        classes=sum(each.weight > 0 and not each.fixed_count for each in classes),
        fixed_users=sum(each.fixed_count for each in classes),
        modules=tuple(sorted(str(each) for each in modules if _is_the_user_s(each, path.parent))),
    )


def _is_the_user_s(module: Path, folder: Path) -> bool:
    installed = (sysconfig.get_path(each) for each in ("stdlib", "purelib", "platlib"))
    is_near = module.is_relative_to(folder) or module.is_relative_to(Path.cwd())
    return is_near and module.is_file() and not any(map(module.is_relative_to, installed))


def _main(locustfile: str, output: str) -> None:
    sys.argv = ["locust", "-f", locustfile]
    try:
        facts = _inspect(Path(locustfile))
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != locustfile:
            frames = frames.tb_next
        sys.exit("".join(traceback.format_exception(type(error), error, frames)))
    Path(output).write_bytes(msgspec.json.encode(facts))
    os._exit(0)  # it may have started threads


if __name__ == "__main__":
    _main(*sys.argv[1:])
