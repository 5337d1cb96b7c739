"""HTTP as both clients speak it: how a server is reached, and what its replies' headers say."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import urlsplit

from sweep_core.errors import InputError
from sweep_core.files import read_at_most, typed_path

# A shorter value is no secret, and may be part of any word or number.
_SHORTEST_SECRET = 6
MAX_HEADER_BYTES = 32 * 1024
# A server that asks for a longer pause than this is tried again sooner.
LONGEST_RETRY_AFTER_S = 30

# Our server's `Server-Timing`, in milliseconds: the injected wait, its own overhead and, if the
# request had to wait for a handler, that time.
SERVER_TIMING = re.compile(
    rb"wait;dur=([0-9]+\.[0-9]+), overhead;dur=([0-9]+\.[0-9]+)(?:, queue;dur=([0-9]+\.[0-9]+))?"
)

_RETRY_AFTER = re.compile(rb"(?i)\r\nretry-after:([^\r]*)")

_HEADER = re.compile(r"([!#$%&'*+.^_`|~0-9A-Za-z-]+)[ \t]*:[ \t]*([\t -~]*)")
# These change how a request or its reply is framed.
_FRAMING = "content-length", "transfer-encoding", "connection", "upgrade", "expect"
# The game's clients send JSON, and read replies that are not compressed.
_ENCODING = "content-type", "accept-encoding"
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\s\w+/=]+-----END CERTIFICATE-----")


@dataclass(frozen=True)
class Headers:
    """Lines for every request. Their values are secrets, so `str` and `repr` leave them out."""

    lines: tuple[str, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return " ".join(line.partition(":")[0].lower() for line in self.lines)

    def hidden_in(self, text: str) -> str:
        """A text less these values, and less their last words, such as a bearer's token."""
        for value in (line.partition(": ")[2] for line in self.lines):
            for secret in (value, value.rpartition(" ")[2]):
                if len(secret) >= _SHORTEST_SECRET:
                    text = text.replace(secret, "<hidden>")
        return text

    def check_no_encoding(self) -> None:
        """Refuse those that set an encoding, for clients that choose their own."""
        if fixed := set(str(self).split()).intersection(_ENCODING):
            raise InputError(f"{min(fixed)} cannot be set: the clients depend on it")


@dataclass(frozen=True)
class HttpAccess:
    """What it takes to get through to a server.

    Attributes:
        headers: Sent with every request.
        ca_pem: The certificates to trust; if empty, the system's.
    """

    headers: Headers = field(default_factory=Headers)
    ca_pem: str = field(default="", repr=False)


OPEN_ACCESS = HttpAccess()


class Route(NamedTuple):
    """Where to connect for a shard's URL, and how each request to it begins.

    Attributes:
        tls_name: The name that its certificate must have; None for plain HTTP.
        prefix: Goes before every path.
        head: `Host` and the user's headers, each ended by CRLF.
    """

    address: str
    port: int
    tls_name: str | None
    prefix: str
    head: str

    def __repr__(self) -> str:
        return f"Route({self.address!r}, {self.port})"


def route_to(url: str, access: HttpAccess = OPEN_ACCESS) -> Route:
    """The route for a URL from `shards_behind`, whose fragment may pin its name to one address."""
    parts, lines = urlsplit(url), access.headers.lines
    name, is_tls = parts.hostname or "", parts.scheme == "https"
    if not any(line.lower().startswith("host:") for line in lines):
        lines = f"host: {parts.netloc}", *lines
    port, head = parts.port or (443 if is_tls else 80), "".join(f"{line}\r\n" for line in lines)
    return Route(parts.fragment or name, port, name if is_tls else None, parts.path, head)


def parse_headers(text: str) -> Headers:
    """Read `Name: value`, or `@FILE` with one on each line. No error repeats a value."""
    typed = [text]
    if (path := text.strip()).startswith("@"):
        content = read_at_most(typed_path(path[1:]), 2**20, "file of headers")
        typed = list(filter(str.strip, content.decode("utf-8-sig", "replace").splitlines()))
    lines = []
    for each in typed or [""]:
        if not (header := _HEADER.fullmatch(each.strip())):
            raise InputError("write a header as 'Name: value', in ASCII and on one line")
        if header[1].lower() in _FRAMING:
            raise InputError(f"{header[1]} cannot be set: the clients depend on it")
        if not header[2]:
            raise InputError(f"{header[1]} has no value; is a variable in it unset?")
        lines.append(f"{header[1]}: {header[2]}")
    if sum(map(len, lines)) > MAX_HEADER_BYTES:
        raise InputError(f"headers are at most {MAX_HEADER_BYTES:,} bytes")
    return Headers(tuple(lines))


def read_certificates(typed: str) -> str:
    """The certificates in a PEM file, without any key or comment that it also holds."""
    content = read_at_most(path := typed_path(typed), 16 * 2**20, "file of certificates")
    if not (found := _CERTIFICATE.findall(content)):
        raise InputError(f"{path} holds no certificate in PEM form")
    return "\n".join(b"\n".join(each.splitlines()).decode() for each in found)


def is_temporary_error(status: int) -> bool:
    """Whether an error status leaves hope for the same request later."""
    return status >= 500 or status in (408, 425, 429)


def retry_after_s(value: bytes, now: float) -> float:
    """The pause that a `Retry-After` value asks for, given the Unix time; 0 if it is unreadable."""
    text, seconds = value.decode("latin-1").strip(), 0.0
    with suppress(ValueError, OverflowError):
        is_a_number = re.fullmatch(r"[0-9]+(\.[0-9]+)?", text)
        seconds = float(text) if is_a_number else parsedate_to_datetime(text).timestamp() - now
    return min(max(seconds, 0), LONGEST_RETRY_AFTER_S)


def pause_asked_in(head: bytes, now: float) -> float | None:
    """As `retry_after_s`, for a reply's headers; None if they have no `Retry-After`."""
    return retry_after_s(asked[1], now) if (asked := _RETRY_AFTER.search(head)) else None
