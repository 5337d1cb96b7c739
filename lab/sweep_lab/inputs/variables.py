"""Server variables as a plan or a Python caller gives them."""

from collections.abc import Mapping

from sweep_core.errors import InputError
from sweep_core.settings import PREFIXES, Settings, load_settings


def settings_with(variables: Mapping[str, object]) -> Settings:
    """Read `variables` over the environment, over `.env`. A latency's range may be a pair."""
    texts = {}
    for typed, value in variables.items():
        # The environment is full of other programs' names, but here each was meant for us.
        if not (name := typed.strip().upper()).startswith(PREFIXES):
            raise InputError(f"{typed} is not a server variable, such as LATENCY__HIT")
        is_a_list = name.startswith("LATENCY__") and isinstance(value, list | tuple)
        texts[typed] = ",".join(map(str, value)) if is_a_list else value  # type: ignore[call-overload]
    return load_settings(texts)
