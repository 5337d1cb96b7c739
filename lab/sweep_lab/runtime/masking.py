"""Recognises the secrets among a service's variables, and hides them in text."""

import re
from collections.abc import Mapping

HIDDEN = "<hidden>"

_WORDS = (
    r"(?:PASSWORD|PASSWD|PASSPHRASE|SECRETS?|TOKEN|KEY|CREDENTIALS?"
    r"|(?<![A-Z])(?:PASS|PW|AUTH|AUTHORIZATION|COOKIE|SALT|DSN)|_PWD)"
)
_IN_A_URL = re.compile(r"(://[^\s/:@]*:)([^\s/]+)(?=@)")
# As in `TOKEN=x`, `TOKEN = ["x"]`, `?password=x` and `--api-key x`.
_ASSIGNMENT = re.compile(
    r"""(?<![\w${-])(?=(?P<name>--[\w-]+(?=[ \t])|[\w-]+(?=["']?[ \t]*=))["']?[ \t]*=?[ \t]*"""
    r"""(?P<value>"[^"]*"|'[^']*'|\[.*\]|[^\s"';&]+))"""
)
# Hiding a shorter value wherever it occurs would garble the output, and so give it away.
_SHORTEST_IN_OUTPUT = 4


def is_secret(name: str, value: str) -> bool:
    """Whether the name says so. A switch is none, nor is a number such as `PASSWORD_ROUNDS`."""
    if value.lower() in ("", "true", "false"):
        return False
    ending = "$" if re.fullmatch(r"[0-9.]+(%|ms|s|m|h)?", value) else "(?![A-Z])"
    return bool(re.search(_WORDS + ending, name.upper()))


def masked_value(name: str, value: str) -> str:
    """A variable's value as it may be shown and saved."""
    return HIDDEN if is_secret(name, value) else masked(value)


def masked(text: str) -> str:
    """The text without a URL's password, or a value that it assigns to a secret's name."""
    parts, done = [], 0
    for match in _ASSIGNMENT.finditer(text):
        if match.start() >= done and _is_a_literal_secret(match):
            parts += [text[done : match.start("value")], HIDDEN]
            done = match.end("value")
    return _IN_A_URL.sub(
        lambda url: url[0] if url[2].startswith("$") else url[1] + HIDDEN,
        "".join([*parts, text[done:]]),
    )


def without_secrets_of(variables: Mapping[str, str], output: str) -> str:
    """A program's output, without the secrets that these variables gave it."""
    secrets = {value for name, value in variables.items() if is_secret(name, value)}
    for value in variables.values():
        secrets.update(url[2] for url in _IN_A_URL.finditer(value))
        assignments = filter(_is_a_literal_secret, _ASSIGNMENT.finditer(value))
        secrets.update(each["value"].strip("\"'") for each in assignments)
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_IN_OUTPUT:
            output = output.replace(secret, HIDDEN)
    return output


def _is_a_literal_secret(assignment: re.Match[str]) -> bool:
    """Whether a secret's name is followed by its value, and not by a `$VARIABLE` or an option."""
    value = assignment["value"]
    is_literal = not re.match(r'"?\$[A-Z_{(]|--', value)
    return is_literal and is_secret(assignment["name"], value.strip("\"'"))
