"""Typed options, declared once for the command line, for plans and for the Python API."""

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, Self

from sweep_core.addresses import parse_server_url
from sweep_core.durations import parse_duration
from sweep_core.errors import InputError
from sweep_core.http import Headers, HttpAccess, parse_headers, read_certificates
from sweep_core.schedule import for_the_client
from sweep_core.settings import Change
from sweep_lab.inputs.variables import schedule_from

MAX_WORKERS = 10_000
MAX_SHARDS = 1024


@dataclass(frozen=True)
class Option:
    """How a field of `Options` is typed in. It goes in the field's `Annotated` type.

    Attributes:
        read: Makes the field's value of what was given, or raises `InputError`.
        metavar: Stands for the value in `--help`. An option without one is a flag.
        help: Its line in `--help`.
        each: For a tuple, the name under which each of its items is given.
        names_a_file: Whether a plan should look for the value beside itself.
        is_secret: Whether the value must stay out of error messages.
    """

    read: Callable[[Any], object]
    metavar: str
    help: str
    each: str = ""
    names_a_file: bool = False
    is_secret: bool = False


class Options:
    """The base of a dataclass whose fields are options. `min_wait_s` is typed as `min-wait`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @classmethod
    def declared(cls) -> dict[str, tuple[str, Option]]:
        """Each option's field and declaration, by its name on the command line."""
        found = ((field.name, getattr(field.type, "__metadata__")[0]) for field in fields(cls))  # noqa: B009
        return {
            option.each or field.removesuffix("_s").replace("_", "-"): (field, option)
            for field, option in found
        }

    @classmethod
    def parse(cls, typed: Mapping[str, object]) -> Self:
        """Read options by name, as text or as values. None stands for the default."""
        declared, given = cls.declared(), dict[str, Any]()
        for name, value in typed.items():
            if not (found := declared.get(name.strip().lower().replace("_", "-"))):
                raise InputError(f"{name} is not an option; use {', '.join(declared)}")
            field, option = found
            items = value if option.each and isinstance(value, list | tuple) else [value]
            if value is not None and items:
                read = tuple(_read(name, option, item) for item in items)
                given[field] = read if option.each else read[0]
        return cls(**cls.defaults_for(given) | given)

    @classmethod
    def defaults_for(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The defaults that depend on other options, by field."""
        return {}


def _read(name: str, option: Option, value: object) -> object:
    try:
        return option.read(value)
    except InputError as error:
        shown = name if option.is_secret or option is SCHEDULE else f"{name}={value!r}"
        raise InputError(f"{shown}: {error}") from None


def whole_number(least: int = 1, most: int = 2**63) -> Callable[[object], int]:
    def read(value: object) -> int:
        try:
            number = int(str(value))
        except ValueError:
            raise InputError("expected a whole number") from None
        if not least <= number <= most:
            raise InputError(
                f"the least is {least:,}" if number < least else f"the most is {most:,}"
            )
        return number

    return read


def one_of(words: Collection[str]) -> Callable[[object], str]:
    def read(value: object) -> str:
        if (word := str(value).strip().lower()) not in words:
            raise InputError(f"expected one of {', '.join(words)}")
        return word

    return read


def duration_or_none(value: object) -> float | None:
    return None if str(value).strip().lower() == "none" else parse_duration(str(value))


def true_or_false(value: object) -> bool:
    return one_of(("true", "false"))(value) == "true"


def text(read: Callable[[str], object] = str) -> Callable[[object], object]:
    """Adapt a parser of text, so that it also takes a number or a path."""
    return lambda value: read(str(value))


WORKERS = whole_number(1, MAX_WORKERS)
SHARDS = whole_number(1, MAX_SHARDS)
_HEADER = Option(
    text(parse_headers),
    "'NAME: VALUE'",
    "For every request, and never shown or saved; @FILE reads one a line. It can be repeated.",
    each="header",
    is_secret=True,
)
_CA_CERT = Option(
    str, "FILE", "The certificates to trust, in PEM.  [default: the system's]", names_a_file=True
)
SCHEDULE = Option(
    schedule_from,
    "FILE",
    "Changes to the settings over time, in TOML.",
    names_a_file=True,
)


@dataclass(frozen=True, kw_only=True)
class ServerOptions(Options):
    """Which contest server to use: the shards at `servers`, or else `shards` new ones."""

    servers: Annotated[
        tuple[str, ...],
        Option(
            text(parse_server_url),
            "URL",
            "A running server; repeat it for shards.  [default: starts its own]",
            each="server",
        ),
    ] = ()
    shards: Annotated[int, Option(SHARDS, "N", "Shards of its own server.")] = 1
    headers: Annotated[tuple[Headers, ...], _HEADER] = ()
    ca_cert: Annotated[str | None, _CA_CERT] = None
    schedule: Annotated[tuple[Change, ...], SCHEDULE] = ()

    def __post_init__(self) -> None:
        if self.servers and self.shards > 1:
            raise InputError("--shards is for a server of its own; name each shard with --server")
        if self.is_the_game:
            for each in self.headers:
                each.check_no_encoding()

    @property
    def is_the_game(self) -> bool:
        """Whether our own players make the requests."""
        return True

    @property
    def access(self) -> HttpAccess:
        """The headers and certificates. Their content travels, so workers need no files."""
        headers = Headers(tuple(line for each in self.headers for line in each.lines))
        is_tls = any(url.startswith("https:") for url in self.servers)
        path = self.ca_cert or (is_tls and os.environ.get("SSL_CERT_FILE"))
        return HttpAccess(headers, read_certificates(path) if path else "")

    @property
    def followed(self) -> tuple[Change, ...]:
        """The scheduled changes that the command makes. A server of its own makes its own."""
        return for_the_client(self.schedule) if self.own_shards else self.schedule

    @property
    def own_shards(self) -> int:
        return 0 if self.servers else self.shards


@dataclass(frozen=True)
class Placement(Options):
    """Where the workers run, and where Prometheus scrapes them. A whole experiment has one."""

    ray_address: Annotated[
        str | None, Option(str, "ADDRESS", "A Ray cluster to run on, instead of this machine.")
    ] = None
    metrics_host: Annotated[str, Option(str, "HOST", "Where Prometheus scrapes this command.")] = (
        "127.0.0.1"
    )
    metrics_port: Annotated[int, Option(whole_number(0, 65535), "PORT", "0 takes a free one.")] = 0
