"""A plan's text as `--show` prints it: as typed, but for its secrets."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sweep_core.settings import ADMIN_TOKEN
from sweep_lab.experiments.plan_file import SECRETS, Typed, parse_plan, read_toml
from sweep_lab.runtime.masking import HIDDEN, is_secret, masked

_STRING = r"""(?:"{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*')"""
_STRING_OR_COMMENT = re.compile(rf"(?s)#[^\n]*|{_STRING}")
_STRING_COMMENT_OR_NUMBER = re.compile(
    rf"{_STRING_OR_COMMENT.pattern}|(?<![\w-])[+-]?[0-9][\w.+-]*"
)
_NAME = r"\s*[\w-]+\s*:"
# Wherever the token's name is followed by a value: in any quotes or none, and in a comment too.
_TOKEN = re.compile(rf"""(?is)({ADMIN_TOKEN}[ \t"']*[=:][ \t]*)(?:{_STRING}|[^\s,}}]+)""")


def text_without_secrets(path: Path) -> str:
    """The text of a valid plan, with each secret hidden, also where it is commented out."""
    plan = parse_plan(read_toml(path), "", {})
    levels = (level for sweep in plan.sweeps for axis in sweep for level in axis)
    tables = plan.fixed, *plan.scenarios.values(), *levels
    secrets = set(_texts([table.get(name) for table in tables for name in SECRETS]))

    def hide(token: re.Match[str]) -> str:
        if token[0].startswith("#"):
            return re.sub(rf"""(["'])({_NAME})(?!//|[0-9]+\1).+""", rf"\1\2 {HIDDEN}\1", token[0])
        text = tomllib.loads(f"text = {token[0]}")["text"]
        if text not in secrets or text.strip().startswith("@"):
            return token[0]
        name = re.match(_NAME, text)
        return f'"{name[0].strip()} {HIDDEN}"' if name else f'"{HIDDEN}"'

    text = _STRING_OR_COMMENT.sub(hide, path.read_text(encoding="utf-8-sig"))
    if plan.service is not None:
        text = _without_the_secrets_of_a_service(text, tables)
    return _TOKEN.sub(rf'\1"{HIDDEN}"', text)


def _without_the_secrets_of_a_service(text: str, tables: Iterable[Typed]) -> str:
    variables = (pair for table in tables for pair in table.items() if pair[0].isupper())
    secrets = [value for name, value in variables if is_secret(name, str(value))]

    def hide(token: re.Match[str]) -> str:
        if token[0].startswith("#"):
            return masked(token[0])
        with suppress(tomllib.TOMLDecodeError):  # a bare name may begin with a digit too
            if (value := tomllib.loads(f"value = {token[0]}")["value"]) in secrets:
                return f'"{HIDDEN}"'
            if isinstance(value, str) and masked(value) != value:
                return json.dumps(masked(value), ensure_ascii=False)
        return token[0]

    return _STRING_COMMENT_OR_NUMBER.sub(hide, text)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _texts(each)
    elif isinstance(value, str):
        yield value
