"""Rules of the source as a whole that import-linter cannot state."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parent.parent
PACKAGES = [path.parent for path in ROOT.glob("*/sweep*/__init__.py")]
SOURCES = {file: file.read_text() for package in PACKAGES for file in package.rglob("*.py")}


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph(*(package.name for package in PACKAGES), cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "sweepfarm" in list(TopologicalSorter(imports).static_order())  # raises for a circle


def test_no_two_public_classes_share_a_name():
    names = Counter(
        node.name
        for source in SOURCES.values()
        for node in ast.parse(source).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert "Result" in names
    assert [name for name, count in names.items() if count > 1] == []


def test_only_one_module_uses_ray_s_private_names():
    users = [file.name for file, s in SOURCES.items() if "ray._" in s or "__internal" in s]
    assert users == ["ray_internals.py"]
