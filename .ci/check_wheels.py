"""Checks with the resolver that every runtime dependency has a wheel wherever we support.

pip and uv take the newest version even if it has no wheel, so it is not enough that older ones do:
the versions that they would pick must have wheels, with and without `constraints.txt`.
"""

import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from packaging.specifiers import SpecifierSet

CHECKOUT = Path(__file__).resolve().parent.parent
UV = Path(sys.executable).with_name("uv")
PLATFORMS = ["x86_64-manylinux_2_28", "aarch64-manylinux_2_28", "aarch64-apple-darwin"]
PROJECT = ["pyproject.toml", "--extra=cluster", "--extra=gym"]
# It has wheels for x86-64 Linux, but none for Arm Linux.
WITHOUT_A_WHEEL = "hdrhistogram==0.10.8"


def why_no_wheels(python: str, platform: str, *source: str, text: str = "") -> str:
    """The resolver's complaint about the versions that an install would pick, or nothing."""

    def resolve(*arguments: str, text: str) -> subprocess.CompletedProcess[str]:
        target = [f"--python-version={python}", f"--python-platform={platform}"]
        command = [UV, "pip", "compile", "--quiet", *target, *arguments]
        return subprocess.run(command, input=text, cwd=CHECKOUT, capture_output=True, text=True)

    done = resolve(*source, text=text)
    if not done.returncode:
        done = resolve("-", "--only-binary=:all:", "--no-deps", text=done.stdout)
    return done.stderr if done.returncode else ""


def supported_pythons() -> list[str]:
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    pythons = list(SpecifierSet(project["requires-python"]).filter(f"3.{n}" for n in range(100)))
    assert "3.99" not in pythons, "requires-python has no upper bound"
    return pythons


def main() -> None:
    complaint = why_no_wheels("3.11", PLATFORMS[1], "-", text=WITHOUT_A_WHEEL)
    assert "wheel" in complaint, f"the check did not refuse {WITHOUT_A_WHEEL}: {complaint}"
    cases = list(product(supported_pythons(), PLATFORMS, [[], ["--constraint=constraints.txt"]]))
    with ThreadPoolExecutor(6) as threads:  # the time goes on waiting for the index
        complaints = list(threads.map(lambda c: why_no_wheels(*c[:2], *PROJECT, *c[2]), cases))
    for (python, platform, pinned), complaint in zip(cases, complaints, strict=True):
        print(python, platform, "pinned:" if pinned else "newest:", complaint or "ok")
    sys.exit(any(complaints))


if __name__ == "__main__":
    main()
