"""A strategy from a user's own file. The source travels, so remote workers need no copy."""

import inspect
import traceback
from dataclasses import dataclass
from types import ModuleType

from sweep_core.errors import InputError
from sweep_core.files import typed_path
from sweep_core.settings import Settings
from sweep_farm.strategies.user_source import Source, read_sources, run_sources
from sweep_farm.strategy import Strategy, StrategyFactory


@dataclass(frozen=True)
class UserFile:
    sources: tuple[Source, ...]
    class_name: str

    @classmethod
    def read(cls, spec: str) -> "UserFile":
        """From `path/to/file.py:Class`. The class may be left out where the file has only one."""
        typed, colon, class_name = (part.strip() for part in spec.rpartition(":"))
        if not colon or not class_name.isidentifier():
            typed, class_name = spec.strip(), ""
        return cls(read_sources(typed_path(typed.rstrip(":"))), class_name)

    @property
    def source(self) -> str:
        """All the text that travels."""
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
        if inspect.isabstract(found := classes[name]):
            raise InputError(f"{name} in {path} needs a play(replies, elapsed_s) method")
        if inspect.iscoroutinefunction(found.play) or inspect.isasyncgenfunction(found.play):
            raise InputError(f"{name}.play in {path} must not be async; the farm does the waiting")
        return found

    def _run(self) -> ModuleType:
        try:
            return run_sources(self.sources)
        except (Exception, SystemExit) as error:
            paths = [each.path for each in self.sources]
            frames = traceback.extract_tb(error.__traceback__)
            theirs = [f"{f.filename}, line {f.lineno}" for f in frames if f.filename in paths]
            cause = f"{type(error).__name__}: {error}"
            if isinstance(error, ModuleNotFoundError):
                cause += "; it must be installed, or be a .py file beside the strategy"
            raise InputError(f"{(theirs or paths[:1])[-1]} does not load: {cause}") from None
