"""Sends a strategy class, as from a notebook or a script, to processes that cannot import it."""

import inspect
import linecache
import marshal
import pickle
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from hashlib import sha256
from io import BytesIO
from operator import attrgetter
from pathlib import Path
from threading import Lock
from types import CodeType, ModuleType
from typing import Any, TypeVar

import cloudpickle  # type: ignore[import-untyped]

from sweep_core.errors import InputError
from sweep_core.settings import Settings
from sweep_farm.strategy import Strategy, StrategyFactory

_PARTS = ("core", "server", "arcade", "farm", "loadtest", "dashboards", "lab")
_OUR_PACKAGES = {"sweepfarm", *(f"sweep_{name}" for name in _PARTS)}
_CACHED_FUNCTION = type(cache(len))
_IMPORT_STATE = {"__builtins__", "__cached__", "__loader__", "__spec__"}
# Left out of the digest: where the code lies, and what gets filled in as it is used.
_LOCATION = {"__file__", "__path__", "__firstlineno__"}
_LAZY = {"__annotations__", "__slotnames__", "__warningregistry__", "_cloudpickle_submodules"}
# The parts of a code object that decide what it does.
_INSTRUCTIONS = attrgetter("co_code", "co_consts", "co_exceptiontable")
_VARIABLES = attrgetter("co_names", "co_varnames", "co_freevars", "co_cellvars")
_SIGNATURE = attrgetter("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_flags")
# cloudpickle has one registry of modules for all threads.
_REGISTRY_LOCK = Lock()


@dataclass(frozen=True)
class UserClass:
    """A copy of a strategy class that the standard `pickle` can carry. Make one with `of`."""

    name: str
    digest: str
    """The same in any process, until the class's code or a value that it uses changes."""
    pickled: bytes = field(compare=False, repr=False)
    sources: tuple[tuple[str, str], ...] = field(compare=False, repr=False)
    """The path and text of each file or notebook cell that its code came from."""

    @classmethod
    def of(cls, strategy: object) -> "UserClass":
        """Copy a class, with the globals, helpers and user's modules that it uses.

        Args:
            strategy: A subclass of `sweep_farm.strategy.Strategy`.

        Raises:
            InputError: If it is not a playable class, or cannot be pickled.
        """
        found = check_playable(strategy, getattr(strategy, "__name__", repr(strategy)))
        try:
            with _pickled_by_value(_user_modules(found)):
                copy, normalised = _CopyPickler(found), _DigestPickler(found)
        except Exception as error:
            raise InputError(
                f"{found.__name__} uses something that cannot be sent to a worker ({error}); "
                "create it in __init__ instead"
            ) from error
        sources = tuple((path, text) for path in sorted(copy.paths) if (text := _source(path)))
        return cls(found.__name__, sha256(normalised.data).hexdigest()[:16], copy.data, sources)

    def __str__(self) -> str:
        return self.name

    def load(self, settings: Settings) -> StrategyFactory:
        """Return a new copy of the class."""
        for path, text in self.sources:
            if _source(path) != text:
                remember_source(path, text)
        try:
            strategy: type[Strategy] = pickle.loads(self.pickled)
        except Exception as error:
            raise InputError(f"{self} does not load: {type(error).__name__}: {error}") from error
        return strategy


def check_playable(found: object, name: str, where: str = "") -> type[Strategy]:
    """Return `found` if it is a strategy class that can play, or raise `InputError`."""
    if isinstance(found, Strategy):
        raise InputError(f"give the class {type(found).__name__}, not an instance of it")
    if not (inspect.isclass(found) and issubclass(found, Strategy)):
        raise InputError(f"{name}{where} is not a subclass of sweep_farm.strategy.Strategy")
    if inspect.isabstract(found):
        raise InputError(f"{name}{where} needs a play(replies, elapsed_s) method")
    if inspect.iscoroutinefunction(found.play) or inspect.isasyncgenfunction(found.play):
        raise InputError(f"{name}.play{where} must not be async; the farm does the waiting")
    return found


def remember_source(path: str, text: str) -> None:
    """Make tracebacks show `text` for `path`. With no modification time, linecache keeps it."""
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)


def _source(path: str) -> str:
    linecache.checkcache(path)
    return "".join(linecache.getlines(path))


def _user_modules(strategy: type) -> Iterator[ModuleType]:
    """The loaded modules under the working folder or the class's, unless installed or ours."""
    folders = [Path.cwd()]
    if own := _location(sys.modules.get(strategy.__module__)):
        folders += own.parents[: strategy.__module__.count(".") + 1]  # up to its top package's
    standard_library = Path(sysconfig.get_path("stdlib")).resolve()
    for name, module in sys.modules.copy().items():
        if name.partition(".")[0] in _OUR_PACKAGES or not (path := _location(module)):
            continue
        is_installed = {"site-packages", "dist-packages"} & set(path.parts)
        is_near = any(map(path.is_relative_to, folders)) and module.__name__ == name
        if is_near and not (is_installed or path.is_relative_to(standard_library)):
            yield module


def _location(module: Any) -> Path | None:
    """A module's source file, or a namespace package's folder. It triggers no lazy import."""
    with suppress(AttributeError, LookupError, TypeError):
        names = object.__getattribute__(module, "__dict__")
        path = Path(names.get("__file__") or names["__path__"][0])
        if path.suffix == ".py" or path.is_dir():
            return path.resolve()
    return None


@contextmanager
def _pickled_by_value(modules: Iterator[ModuleType]) -> Iterator[None]:
    with _REGISTRY_LOCK, ExitStack() as undo:
        registered = cloudpickle.list_registry_pickle_by_value()
        for module in modules:
            if module.__name__ not in registered:
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


class _CopyPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles a class into `data`, and lists in `paths` the files that its code came from."""

    def __init__(self, strategy: type) -> None:
        self.paths: set[str] = set()
        self._by_value = {"__main__", *cloudpickle.list_registry_pickle_by_value()}
        super().__init__(file := BytesIO())
        self.dump(strategy)
        self.data = file.getvalue()

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            self.paths.add(obj.co_filename)
            return marshal.loads, (marshal.dumps(obj),)  # cloudpickle would drop its file's name
        if isinstance(obj, ModuleType) and obj.__name__ in self._by_value:
            # Created empty and then filled, so that modules may import each other.
            state = {key: value for key, value in vars(obj).items() if key not in _IMPORT_STATE}
            return ModuleType, (obj.__name__,), state
        if isinstance(obj, _CACHED_FUNCTION) and obj.__module__ in self._by_value:
            # Pickle would send only its name.
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and reduced is not NotImplemented and len(reduced) > 2:
            # Drop the random id by which cloudpickle knows a class again. With it, loading in this
            # process would overwrite the user's own class, and freeze the globals that it sees.
            build, (*arguments, _class_id, extra), *rest = reduced
            return build, (*arguments, None, extra), *rest
        return reduced


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> object:
    return lru_cache(**parameters)(function)


class _DigestPickler(_CopyPickler):
    """Leaves out what differs from one process to the next. Its `data` cannot be loaded."""

    def __init__(self, strategy: type) -> None:
        # One filtered copy for each dict, so that cycles end. Each original is kept for its id.
        self._dicts: dict[int, tuple[object, object]] = {}
        super().__init__(strategy)

    def persistent_id(self, obj: Any) -> object:
        if type(obj) is str:
            return sys.intern(obj)  # pickle writes equal strings differently unless they are one
        if type(obj) is CodeType:
            return _INSTRUCTIONS(obj), _VARIABLES(obj), _SIGNATURE(obj)
        if type(obj) is TypeVar:
            return obj.__name__
        if type(obj) in (set, frozenset):
            return sorted(obj, key=lambda each: getattr(each, "__qualname__", None) or repr(each))
        if type(obj) is dict:
            kept = {key: obj[key] for key in obj if key not in _LOCATION and key not in _LAZY}
            return self._dicts.setdefault(id(obj), (obj, kept))[1]
        return None
