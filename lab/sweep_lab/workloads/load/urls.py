"""Reading `--url`, and the options that go with it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from http import HTTPMethod
from urllib.parse import quote

from sweep_core.addresses import parse_server_url
from sweep_core.errors import InputError
from sweep_core.files import read_at_most, typed_path
from sweep_lab.inputs.options import one_of, whole_number
from sweep_loadtest.engine.names import one_line
from sweep_loadtest.workloads.urls import BODILESS_METHODS, UrlOptions, UrlRequest

MAX_URL_LENGTH = 16_384
MAX_BODY_BYTES = 16 * 2**20

_METHODS = [each.lower() for each in HTTPMethod if each is not HTTPMethod.CONNECT]
_URL = re.compile(r"(?s)(?:([A-Za-z]+)\s+)?((?:[A-Za-z]+://)?[^/?#]*)([^#]*).*")
_NEED_NO_ESCAPE = "/?:@!$&'()*+,;=%[]"


@dataclass(frozen=True)
class TypedUrl:
    """One `--url`. `method` and `origin` are empty unless it gave them."""

    method: str
    origin: str
    target: str

    def __str__(self) -> str:
        return f"{self.method} {self.origin}{self.target}".lstrip()


@dataclass(frozen=True)
class Body:
    """What requests carry. It may hold a secret, so its text is only its size and digest."""

    content: bytes = field(repr=False)

    def __str__(self) -> str:
        return f"{len(self.content):,} bytes ({sha256(self.content).hexdigest()[:6]})"

    @property
    def content_type(self) -> str:
        try:
            json.loads(self.content)
        except (ValueError, RecursionError):
            return "application/x-www-form-urlencoded"  # as with curl
        return "application/json"


def read_method(value: object) -> str:
    return one_of(_METHODS)(value).upper()


def read_url(value: object) -> TypedUrl:
    """Read a URL or a path, which may follow a method, as in `POST /cart`."""
    if not 0 < len(text := str(value).strip()) <= MAX_URL_LENGTH:
        raise InputError(f"a URL has 1 to {MAX_URL_LENGTH:,} characters")
    if not text.isprintable() or not (parts := _URL.fullmatch(text)):
        raise InputError("a URL holds no line break, tab or other control character")
    method, origin, target = parts.groups("")
    if "@" in origin:
        raise InputError("a URL is shown and saved, so give a password in --header instead")
    target = quote(target if target.startswith("/") else f"/{target}", _NEED_NO_ESCAPE)
    return TypedUrl(method and read_method(method), origin and parse_server_url(origin), target)


def read_body(value: object) -> Body:
    """Read text or bytes as they are, a dict as JSON, or the file named by `@FILE`."""
    if isinstance(value, dict | list):
        value = json.dumps(value, default=str)
    if not isinstance(value, bytes):
        if (text := str(value)).startswith("@"):
            return Body(read_at_most(typed_path(text[1:].strip()), MAX_BODY_BYTES, "body"))
        value = text.encode(errors="surrogateescape")
    if len(value) > MAX_BODY_BYTES:
        raise InputError(f"a body is at most {MAX_BODY_BYTES >> 20} MiB")
    return Body(value)


def read_statuses(value: object) -> tuple[int, ...]:
    typed = re.findall(r"[^\s,;\[\]()]+", str(value)) or [""]
    return tuple(sorted(set(map(whole_number(200, 599), typed))))


def url_options(
    urls: Sequence[TypedUrl], method: str | None, body: Body | None, statuses: Sequence[int]
) -> UrlOptions:
    """Give each URL its method and name. Those that name a method such as GET get no body."""
    has_several_origins, requests = len({url.origin for url in urls}) > 1, []
    for url in urls:
        its_method = url.method or method or ("POST" if body else "GET")
        name = one_line(f"{its_method} {url.origin * has_several_origins}{url.target}")
        has_body = bool(body) and url.method not in BODILESS_METHODS
        requests.append(UrlRequest(name, its_method, url.origin, url.target, has_body))
    if body and not any(each.has_body for each in requests):
        raise InputError("no url would carry the body; use --method to send one with a GET")
    content, content_type = (body.content, body.content_type) if body else (b"", "")
    return UrlOptions(requests, content, content_type, statuses)
