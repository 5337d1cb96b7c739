"""A user's Python file and the files beside it that it imports, as text that runs anywhere."""

import ast
import builtins
import linecache
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from sweep_core.errors import InputError
from sweep_core.files import read_at_most

_MOST_BYTES = 16 * 2**20


class Source(NamedTuple):
    name: str
    path: str
    text: str


def read_sources(path: Path) -> tuple[Source, ...]:
    """The file itself comes first."""
    sources = [_read(path.resolve().stem, path)]
    for source in sources:  # grows as siblings are found
        for name in _imports(source.text):
            sibling = path.resolve().with_name(f"{name}.py")
            is_new = all(name != each.name for each in sources)
            if is_new and name not in sys.stdlib_module_names and sibling.is_file():
                sources.append(_read(name, sibling))
    return tuple(sources)


def _read(name: str, path: Path) -> Source:
    try:
        text = decode_source(read_at_most(path, _MOST_BYTES, "strategy"))
    except (SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not Python source: {error}") from None
    return Source(name, str(path.resolve()), text)


def _imports(text: str) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, RecursionError):  # running the file reports these
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module


def run_sources(sources: Sequence[Source]) -> ModuleType:
    """Runs the first. The rest are for it alone, so two strategies may each have a `helpers.py`."""
    prefix = f"sweepfarm_user_{sha256(repr(sources).encode()).hexdigest()[:12]}"
    by_name = {each.name: each for each in sources if each.name not in sys.stdlib_module_names}
    modules: dict[str, ModuleType] = {}

    def import_(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if level or name not in by_name:
            return builtins.__import__(name, globals, locals, fromlist, level)
        return modules.get(name) or run(by_name[name])

    def run(source: Source) -> ModuleType:
        name, path, text = source
        # With no modification time, linecache keeps these lines for tracebacks on any machine.
        linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
        module = modules[name] = ModuleType(f"{prefix}_{sources.index(source)}")
        vars(module).update(__file__=path, __builtins__={**vars(builtins), "__import__": import_})
        sys.modules[module.__name__] = module  # dataclasses look their module up
        exec(compile(text, path, "exec"), vars(module))
        return module

    return run(sources[0])
