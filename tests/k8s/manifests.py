"""The manifests as kustomize renders them."""

import json
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from tests.support import program

ROOT = Path(__file__).parents[2]


@cache
def render(name):
    kubectl = program("kubectl")
    with TemporaryDirectory() as scratch:
        root = _for_old_kustomize(Path(scratch)) if _is_old(kubectl) else ROOT
        text = _output(kubectl, "kustomize", root / "k8s" / name)
    return list(yaml.load_all(text, yaml.CSafeLoader))


def everything():
    return [*render("base"), *render("contest"), *render("load")]


def of_kind(kind, objects=None):
    found = [each for each in objects or everything() if each["kind"] == kind]
    return {each["metadata"]["name"]: each for each in found}


def pod_templates(objects=None):
    """By their `app` label."""

    def templates(each):
        match each["kind"], each.get("spec"):
            case "Deployment" | "StatefulSet", spec:
                return [spec["template"]]
            case "RayCluster", spec:
                groups = [spec["headGroupSpec"], *spec["workerGroupSpecs"]]
                return [group["template"] for group in groups]
            case "RayJob", spec:
                return [spec["submitterPodTemplate"]]
        return []

    found = [template for each in objects or everything() for template in templates(each)]
    return {template["metadata"]["labels"]["app"]: template for template in found}


def files_of(volume):
    """What a ConfigMap's volume holds, by path."""
    data = of_kind("ConfigMap")[volume["configMap"]["name"]]["data"]
    items = volume["configMap"].get("items") or [{"key": key, "path": key} for key in data]
    return {item["path"]: data[item["key"]] for item in items}


def selects(selector, labels):
    expressions = selector.get("matchExpressions", [])
    assert all(each["operator"] == "In" for each in expressions)
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(each["key"]) in each["values"] for each in expressions
    )


def dockerfile(instruction):
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
    return re.findall(rf"^{instruction} (.*)", text, re.MULTILINE)


def _output(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@cache
def _is_old(kubectl):
    version = json.loads(_output(kubectl, "version", "--client", "-o", "json"))["clientVersion"]
    return int(version["minor"].rstrip("+")) < 21


def _for_old_kustomize(root):
    """Debian 12's kubectl wants folders under `bases`, a key that newer ones deprecate."""
    for folder in ("k8s", "dashboards"):
        shutil.copytree(ROOT / folder, root / folder)
    for path in root.rglob("kustomization.yaml"):
        content = yaml.safe_load(path.read_text())
        resources = content.get("resources", [])
        content["bases"] = [each for each in resources if (path.parent / each).is_dir()]
        content["resources"] = [each for each in resources if each not in content["bases"]]
        path.write_text(yaml.safe_dump(content))
    return root
