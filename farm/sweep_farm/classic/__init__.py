"""Classic games on matched seeds, in this process or across Ray workers."""

from collections.abc import Collection

from sweep_core.errors import InputError
from sweep_core.files import typed_path
from sweep_core.solver import POLICY_NAMES, Policy


def load_policy(spec: str, solver: str = "auto") -> Policy:
    """Load a built-in policy by its name, or a learned one by the path of its file."""
    if spec.strip().lower() in POLICY_NAMES:
        from sweep_core.solver import policy_named

        return policy_named(spec, solver)
    path = typed_path(spec)
    if not path.is_file():
        raise InputError(
            f"{spec!r} is not a policy; use {', '.join(POLICY_NAMES)} or a file from `train`"
        )
    from sweep_farm.learner import load_learned_policy

    policy = load_learned_policy(path)
    if solver == "auto":  # spares importing the solver
        return policy
    from sweep_core.solver.policies import with_solver

    return with_solver(policy, solver, spec)


def warm_up_for(policies: Collection[Policy]) -> None:
    """Compiles or loads the solver, unless all are learned policies, which never call it."""
    from sweep_farm.learner.policy import LearnedPolicy

    if not all(isinstance(policy, LearnedPolicy) for policy in policies):
        from sweep_core.solver import warm_up
        from sweep_core.solver.policies import CpsatPolicy

        warm_up("cpsat" if any(isinstance(each, CpsatPolicy) for each in policies) else "auto")
