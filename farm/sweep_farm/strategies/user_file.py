"""Loads a strategy from a user's file. Its source is sent along, so workers need no copy."""

import ast
import builtins
import inspect
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from sweep_core.errors import InputError
from sweep_core.files import read_at_most, typed_path
from sweep_core.settings import Settings
from sweep_farm.strategies.user_class import check_playable, remember_source
from sweep_farm.strategy import Strategy, StrategyFactory

_MOST_BYTES = 16 * 2**20


class SourceFile(NamedTuple):
    name: str
    path: str
    text: str


@dataclass(frozen=True)
class UserFile:
    sources: tuple[SourceFile, ...]
    class_name: str

    @classmethod
    def read(cls, spec: str) -> "UserFile":
        """Read `path/to/file.py:Class`. The class may be left out where the file has only one."""
        typed, colon, class_name = (part.strip() for part in spec.rpartition(":"))
        if not colon or not class_name.isidentifier():
            typed, class_name = spec.strip(), ""
        return cls(_read_sources(typed_path(typed.rstrip(":"))), class_name)

    @property
    def source(self) -> str:
        """The text of the file and of the files beside it that it imports."""
        return "".join(each.text for each in self.sources)

    def load(self, settings: Settings) -> StrategyFactory:
        return self.find_class()

    def find_class(self) -> type[Strategy]:
        module, path = self._run(), self.sources[0].path
        classes = {
            name: value
            for name, value in vars(module).items()
            if inspect.isclass(value) and issubclass(value, Strategy)
        }
        own = [name for name, value in classes.items() if value.__module__ == module.__name__]
        playable = [name for name in own if not inspect.isabstract(classes[name])] or own
        if not self.class_name and len(playable) > 1:
            raise InputError(f"{path} defines {', '.join(playable)}; add one, as in :{playable[0]}")
        name = self.class_name or "".join(playable)
        if name not in classes:
            wanted = f" called {name}; it defines {', '.join(own) or 'none'}" if name else ""
            raise InputError(f"{path} has no subclass of sweep_farm.strategy.Strategy{wanted}")
        return check_playable(classes[name], name, f" in {path}")

    def _run(self) -> ModuleType:
        try:
            return _run_sources(self.sources)
        except (Exception, SystemExit) as error:
            paths = [each.path for each in self.sources]
            frames = traceback.extract_tb(error.__traceback__)
            theirs = [f"{f.filename}, line {f.lineno}" for f in frames if f.filename in paths]
            cause = f"{type(error).__name__}: {error}"
            if isinstance(error, ModuleNotFoundError):
                cause += "; it must be installed, or be a .py file beside the strategy"
            raise InputError(f"{(theirs or paths[:1])[-1]} does not load: {cause}") from None


def _read_sources(path: Path) -> tuple[SourceFile, ...]:
    """Read the file, and then the files beside it that it imports."""
    sources = [_read(path.resolve().stem, path)]
    for source in sources:  # grows as siblings are found
        for name in _imports(source.text):
            sibling = path.resolve().with_name(f"{name}.py")
            is_new = all(name != each.name for each in sources)
            if is_new and name not in sys.stdlib_module_names and sibling.is_file():
                sources.append(_read(name, sibling))
    return tuple(sources)


def _read(name: str, path: Path) -> SourceFile:
    try:
        text = decode_source(read_at_most(path, _MOST_BYTES, "strategy"))
    except (SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not Python source: {error}") from None
    return SourceFile(name, str(path.resolve()), text)


def _imports(text: str) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, RecursionError):  # running the file reports these
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module


def _run_sources(sources: Sequence[SourceFile]) -> ModuleType:
    """Run the first file. Only it can import the rest, so strategies may share a module name."""
    prefix = f"sweepfarm_user_{sha256(repr(sources).encode()).hexdigest()[:12]}"
    by_name = {each.name: each for each in sources if each.name not in sys.stdlib_module_names}
    modules: dict[str, ModuleType] = {}

    def import_(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if level or name not in by_name:
            return builtins.__import__(name, globals, locals, fromlist, level)
        return modules.get(name) or run(by_name[name])

    def run(source: SourceFile) -> ModuleType:
        name, path, text = source
        remember_source(path, text)
        module = modules[name] = ModuleType(f"{prefix}_{sources.index(source)}")
        vars(module).update(__file__=path, __builtins__={**vars(builtins), "__import__": import_})
        sys.modules[module.__name__] = module  # dataclasses look their module up
        exec(compile(text, path, "exec"), vars(module))
        return module

    return run(sources[0])
