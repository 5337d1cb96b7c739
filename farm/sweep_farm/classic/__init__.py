"""Classic games on matched seeds, in this process or across Ray workers."""

from collections.abc import Iterable

from sweep_core.errors import InputError
from sweep_core.files import typed_path
from sweep_core.solver import POLICY_NAMES, Policy


def load_policy(spec: str) -> Policy:
    """Load a built-in policy by its name, or a learned one by the path of its file."""
    if spec.strip().lower() in POLICY_NAMES:
        from sweep_core.solver import policy_named

        return policy_named(spec)
    path = typed_path(spec)
    if not path.is_file():
        raise InputError(
            f"{spec!r} is not a policy; use {', '.join(POLICY_NAMES)} or a file from `train`"
        )
    from sweep_farm.learner import load_learned_policy

    return load_learned_policy(path)


def warm_up_for(policies: Iterable[Policy]) -> None:
    """Compiles or loads the solver, unless all are learned policies, which never call it."""
    from sweep_farm.learner.policy import LearnedPolicy

    if not all(isinstance(policy, LearnedPolicy) for policy in policies):
        from sweep_core.solver import warm_up

        warm_up()
