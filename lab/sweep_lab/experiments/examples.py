"""The example plans, which can be run by name. Light to import."""

from pathlib import Path

from sweep_core.errors import InputError
from sweep_core.files import typed_path

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the plans inside the package; a checkout keeps them beside it.
_FOLDER = _PACKAGE / "plans" if (_PACKAGE / "plans").is_dir() else _PACKAGE.parent / "plans"


def examples() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}


def find_plan(typed: str) -> Path:
    """Find a plan: the user's own file if there is one, and else the example of that name."""
    if (path := typed_path(typed)).exists() and not path.is_dir():
        return path
    # An empty one is what the shell has just made of `experiment NAME --show > NAME.toml`.
    if (path := Path(f"{typed}.toml")).is_file() and path.stat().st_size:
        return path
    name = typed.strip().lower().replace("_", "-").removeprefix("lab/plans/").removesuffix(".toml")
    if name not in examples():
        raise InputError(f"{typed} is neither a file nor an example plan: {', '.join(examples())}")
    return examples()[name]
