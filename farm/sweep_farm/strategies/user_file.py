"""A strategy from a user's own file. The source travels, so remote workers need no copy."""

import inspect
import linecache
import sys
import tokenize
import traceback
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from types import ModuleType

from sweep_core.errors import InputError
from sweep_core.settings import Settings
from sweep_farm.strategy import Strategy, StrategyFactory


@dataclass(frozen=True)
class UserFile:
    path: str
    source: str
    class_name: str

    @classmethod
    def read(cls, spec: str) -> "UserFile":
        """From `path/to/file.py:Class`. The class may be left out where the file has only one."""
        typed, colon, class_name = (part.strip() for part in spec.rpartition(":"))
        if not colon or not class_name.isidentifier():
            typed, class_name = spec.strip().rstrip(":"), ""
        path = Path(typed).expanduser()
        try:
            with tokenize.open(path) as file:
                return cls(str(path.resolve()), file.read(), class_name)
        except OSError as error:
            raise InputError(f"cannot read the strategy {path}: {error.strerror}") from None
        except (SyntaxError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not Python source: {error}") from None

    def load(self, settings: Settings) -> StrategyFactory:
        return self.find_class()

    def find_class(self) -> type[Strategy]:
        module = self._run()
        classes = {
            name: value
            for name, value in vars(module).items()
            if inspect.isclass(value) and issubclass(value, Strategy)
        }
        own = [name for name, value in classes.items() if value.__module__ == module.__name__]
        name = self.class_name or (own[0] if len(own) == 1 else "")
        if name not in classes:
            wanted = (
                f"no Strategy subclass called {name}" if name else "no single Strategy subclass"
            )
            raise InputError(f"{self.path} has {wanted}; it defines {', '.join(own) or 'none'}")
        if inspect.isabstract(classes[name]):
            raise InputError(f"{name} in {self.path} needs a play(replies, elapsed_s) method")
        return classes[name]

    def _run(self) -> ModuleType:
        # With no modification time, linecache keeps these lines for tracebacks on any machine.
        lines = self.source.splitlines(keepends=True)
        linecache.cache[self.path] = (len(self.source), None, lines, self.path)
        module = ModuleType(f"sweepfarm_user_{sha256(self.source.encode()).hexdigest()[:12]}")
        module.__file__ = self.path
        sys.modules[module.__name__] = module  # dataclasses look their module up
        try:
            exec(compile(self.source, self.path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            theirs = [f", line {frame.lineno}" for frame in frames if frame.filename == self.path]
            where = f"{self.path}{theirs[-1] if theirs else ''}"
            raise InputError(f"{where} does not load: {type(error).__name__}: {error}") from None
        return module
