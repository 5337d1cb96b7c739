"""Server addresses as people type them."""

from urllib.parse import urlsplit

from sweep_core.errors import InputError


def parse_server_url(text: str) -> str:
    """`scheme://host[:port][/prefix]`, whether or not `text` has a scheme or a trailing slash."""
    typed = text.strip()
    try:
        url = urlsplit(typed if "://" in typed else f"http://{typed}")
        port = url.port
    except ValueError as error:
        raise InputError(f"{text!r} is not a server address: {error}") from None
    is_plain = typed.isascii() and typed.isprintable() and not set(typed) & set(" @?#")
    if not (is_plain and url.scheme in ("http", "https") and url.hostname and port != 0):
        raise InputError(f"{text!r} is not a server address; write it like http://host:8000")
    return f"{url.scheme}://{url.netloc.lower()}{url.path.rstrip('/')}"
