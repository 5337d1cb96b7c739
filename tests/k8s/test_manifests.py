"""What can be told of the manifests without starting anything."""

import json
import os
import subprocess
import sys
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from pydantic import ValidationError

from sweep_core.settings import Settings, parse_settings
from sweep_core.shards import shard_settings
from sweep_dashboards import GRAFANA
from tests.k8s.manifests import (
    ROOT,
    dockerfile,
    everything,
    files_of,
    of_kind,
    pod_templates,
    render,
    selects,
)

FOLDERS = sorted(
    str(path.parent.relative_to(ROOT / "k8s")) for path in ROOT.glob("k8s/**/kustomization.yaml")
)
# A folder with kuberay-raycluster.schema.json and kuberay-rayjob.schema.json; see the docs.
KUBERAY_SCHEMAS = (
    os.environ.get("KUBERAY_SCHEMAS") and Path(os.environ["KUBERAY_SCHEMAS"]).resolve()
)


def validate(kind, content):
    """Against the official client's models, which are generated from Kubernetes's schemas."""
    from kubernetes import client

    getattr(client, f"V1{kind}").model_validate(content, by_name=False)


def kuberay_errors(resource):
    def closed(node):  # as published, the schemas let a misspelt key pass
        if not isinstance(node, dict):
            return node
        shut = {"additionalProperties": False} if node.get("type") == "object" else {}
        return (shut if "properties" in node else {}) | {k: closed(v) for k, v in node.items()}

    path = KUBERAY_SCHEMAS / f"kuberay-{resource['kind'].lower()}.schema.json"
    validator = Draft7Validator(closed(json.loads(path.read_bytes())))
    return [error.message for error in validator.iter_errors(resource)]


def server_variables(objects):
    (source,) = pod_templates(objects)["server"]["spec"]["containers"][0]["envFrom"]
    return of_kind("ConfigMap", objects)[source["configMapRef"]["name"]]["data"]


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_object_fits_the_kubernetes_schemas(folder):
    for each in render(folder):
        if each["apiVersion"] != "ray.io/v1":
            assert each["apiVersion"] in ("v1", "apps/v1", "networking.k8s.io/v1")
            validate(each["kind"], each)
        assert each["kind"] == "Namespace" or each["metadata"]["namespace"] == "sweepfarm"
    for template in pod_templates(render(folder)).values():
        validate("PodTemplateSpec", template)


def test_a_misspelt_key_does_not_fit():
    template = deepcopy(pod_templates()["server"])
    template["spec"]["containers"][0]["readinessProbe"]["periodSecond"] = 1
    with pytest.raises(ValidationError, match="periodSecond"):
        validate("PodTemplateSpec", template)


@pytest.mark.skipif(not KUBERAY_SCHEMAS, reason="KUBERAY_SCHEMAS is not set")
@pytest.mark.parametrize("kind", ["RayCluster", "RayJob"])
def test_ray_resources_fit_the_kuberay_schemas(kind):
    for resource in of_kind(kind).values():
        assert kuberay_errors(resource) == []
        assert kuberay_errors(resource | {"spec": resource["spec"] | {"misspelt": 1}})


@pytest.mark.parametrize("job_name", ["contest", "load"])
def test_ray_resources_keep_the_rules_that_no_schema_states(job_name):
    (name, cluster), job = *of_kind("RayCluster").items(), of_kind("RayJob")[job_name]
    spec = cluster["spec"]
    assert f"ray=={spec['rayVersion']}" in (ROOT / "constraints.txt").read_text().split()
    assert spec["authOptions"] == {"mode": "token"}
    assert spec["enableInTreeAutoscaling"]
    assert job["spec"]["clusterSelector"] == {"ray.io/cluster": name}
    assert not set(job["spec"]["entrypoint"]) & set("\n;&|$'\"")  # it is pasted into a shell line
    ports = spec["headGroupSpec"]["template"]["spec"]["containers"][0]["ports"]
    by_name = {port["name"]: port["containerPort"] for port in ports}
    assert by_name.items() >= {"gcs": 6379, "dashboard": 8265}.items()


def test_rays_autoscaler_reads_a_cluster_that_can_hold_the_contest():
    read = """
import json, sys
from ray.autoscaler._private.kuberay import autoscaling_config as kuberay
print(json.dumps(kuberay._derive_autoscaling_config_from_ray_cr(json.load(sys.stdin))))
"""
    cluster = json.dumps(of_kind("RayCluster")["sweepfarm"])
    config = json.loads(
        subprocess.check_output([sys.executable, "-c", read], input=cluster.encode())
    )
    nodes = config["available_node_types"]
    solvers = nodes.pop("solvers")
    words = of_kind("RayJob")["contest"]["spec"]["entrypoint"].split()
    for option, bound in (("--min-workers", "min_workers"), ("--workers", "max_workers")):
        assert int(words[words.index(option) + 1]) <= solvers[bound] * solvers["resources"]["CPU"]
    assert [head["resources"]["CPU"] for head in nodes.values()] == [0]


def test_one_configmap_holds_the_latencies_and_an_overlay_changes_them():
    base, slow = server_variables(render("base")), server_variables(render("overlays/slow"))
    assert {name for name in Settings().variables() if "LATENCY" in name} <= base.keys()
    assert parse_settings(base).latency == Settings().latency
    assert {name for name in slow if slow[name] != base[name]} == {"LATENCY__HIT", "LATENCY__FLAG"}
    assert slow.keys() == base.keys()
    # A new name is what restarts the pods.
    assert pod_templates(render("overlays/slow"))["server"] != pod_templates()["server"]


@pytest.mark.parametrize("folder", [each for each in FOLDERS if each not in ("contest", "load")])
def test_the_server_has_a_pod_for_each_shard_and_time_to_answer(folder):
    spec = of_kind("StatefulSet", render(folder))["server"]["spec"]
    pod, settings = spec["template"]["spec"], parse_settings(server_variables(render(folder)))
    assert f"--shards={spec['replicas']}" in pod["containers"][0]["args"]
    assert all(shard.max_boards for shard in shard_settings(settings, spec["replicas"]))
    longest_ms = 1000 * max(latency.longest for latency in settings.latency.values())
    assert pod["terminationGracePeriodSeconds"] * 1000 > longest_ms


def test_every_pod_is_unprivileged_bounded_and_probed():
    for app, template in pod_templates().items():
        pod = template["spec"]
        assert pod["securityContext"]["runAsNonRoot"], app
        assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}, app
        assert pod.get("automountServiceAccountToken", True) == (app == "ray-head")
        assert pod["enableServiceLinks"] is False, app  # Locust would read them as its options
        for container in pod["containers"]:
            assert container["securityContext"]["allowPrivilegeEscalation"] is False, app
            assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}, app
            assert container["resources"]["requests"].keys() == {"cpu", "memory"}, app
            assert container["resources"]["limits"].keys() == {"memory"}, app
            if "ports" in container:
                assert {"readinessProbe", "livenessProbe"} <= container.keys(), app


def test_our_pods_run_this_release_as_the_images_user():
    (user,) = dockerfile("USER")
    for app, template in pod_templates().items():
        if app not in ("grafana", "prometheus"):
            assert template["spec"]["containers"][0]["image"] == f"sweepfarm:{version('sweepfarm')}"
            assert user == "{runAsUser}:{runAsGroup}".format(**template["spec"]["securityContext"])


def test_nothing_is_exposed_and_no_password_is_set():
    assert not {"Ingress", "Secret"} & {each["kind"] for each in everything()}
    for service in of_kind("Service").values():
        assert service["spec"].keys() <= {
            "clusterIP",
            "selector",
            "ports",
            "publishNotReadyAddresses",
        }
    text = json.dumps(everything()).lower()
    assert [
        word for word in ("hostport", "hostnetwork", "nodeport", "password") if word in text
    ] == []


def test_every_service_and_claim_has_its_pod():
    pods = pod_templates()
    for service in of_kind("Service").values():
        (container,) = pods[service["spec"]["selector"]["app"]]["spec"]["containers"]
        listening = {port["containerPort"] for port in container["ports"]}
        assert {port["port"] for port in service["spec"]["ports"]} <= listening
    volumes = [volume for pod in pods.values() for volume in pod["spec"].get("volumes", [])]
    claims = {
        v["persistentVolumeClaim"]["claimName"] for v in volumes if "persistentVolumeClaim" in v
    }
    assert claims == of_kind("PersistentVolumeClaim").keys()


def test_grafana_mounts_every_file_of_ours():
    volume = pod_templates()["grafana"]["spec"]["volumes"][0]
    files = [path for path in GRAFANA.rglob("*") if path.is_file()]
    assert files_of(volume) == {str(f.relative_to(GRAFANA)): f.read_text() for f in files}


OPERATOR = {"app.kubernetes.io/component": "kuberay-operator"}
PORTS = {3000, 5557, 6379, 8000, 8089, 8265, 9090, 9464, 9646, 10002}


def admits(direction, app, peer, port):
    """Whether the policies let `app` talk with `peer`: an app, or labels in another namespace."""

    def is_peer(entry):
        if isinstance(peer, str):
            return selects(entry["podSelector"], {"app": peer})
        return entry.get("namespaceSelector") == {} and selects(entry["podSelector"], peer)

    def allows(rule):
        peers = rule.get("from" if direction == "ingress" else "to")
        return (not peers or any(map(is_peer, peers))) and any(
            each["port"] == port for each in rule.get("ports", [{"port": port}])
        )

    specs = [policy["spec"] for policy in of_kind("NetworkPolicy").values()]
    specs = [spec for spec in specs if direction.title() in spec["policyTypes"]]
    specs = [spec for spec in specs if selects(spec["podSelector"], {"app": app})]
    return not specs or any(allows(rule) for spec in specs for rule in spec.get(direction, []))


def test_the_policies_admit_what_the_stack_needs_and_no_more():
    apps, ray = pod_templates(), ("ray-head", "ray-worker")
    players = (*ray, "locust-master", "locust-worker")
    assert {
        (source, target, port)
        for source in apps
        for target in apps
        for port in PORTS
        if admits("egress", source, target, port) and admits("ingress", target, source, port)
    } == {
        *((source, target, port) for source in ray for target in ray for port in PORTS),
        *((source, "server", 8000) for source in (*players, "prometheus")),
        ("submitter", "ray-head", 8265),
        ("locust-worker", "locust-master", 5557),
        ("prometheus", "ray-head", 9464),
        ("prometheus", "locust-master", 9646),
        ("grafana", "prometheus", 9090),
    }


def test_only_the_operator_comes_in_and_only_the_head_goes_out():
    def open_to(direction, peer, ports):
        return {(a, p) for a in pod_templates() for p in ports if admits(direction, a, peer, p)}

    assert open_to("ingress", {"app": "prometheus"}, PORTS) == set()
    assert open_to("ingress", OPERATOR, PORTS) == {("ray-head", 8265)}
    assert open_to("egress", {}, {*PORTS, 80, 443}) == {("ray-head", 443)}
    assert open_to("egress", {}, {53}) == {(app, 53) for app in pod_templates()}
