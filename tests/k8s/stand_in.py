"""What a kubelet would do for our pods, without images: a network namespace each, and DNS.

The namespaces are joined by a bridge that leads nowhere else. A volume is a folder, and its
path takes the place of the mount's in the command.
"""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.k8s.manifests import dockerfile, files_of, of_kind, pod_templates, selects
from tests.support import program, wait_until

DOMAIN = "sweepfarm.svc.cluster.local"
HUB = "10.88.0.1"
# Without its own, a bridge takes the lowest of its ports', and a new pod cuts the others off DNS.
HUB_MAC = "02:00:0a:58:00:01"


@dataclass
class Pod:
    name: str
    address: str
    container: dict
    process: subprocess.Popen
    log: Path


class StandIn(ExitStack):
    """`apps` names each pod that will be started, since DNS has to know them beforehand."""

    def __init__(self, folder, apps, variables):
        super().__init__()
        self.folder, self._apps, self.pods = folder, apps, {}
        self.addresses = {name: f"10.88.0.{n}" for n, name in enumerate(apps, start=2)}
        image = dict(pair.split("=", 1) for line in dockerfile("ENV") for pair in line.split())
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self._variables = {"PATH": path, **image, **variables}

    def lay_network(self):
        if sys.platform != "linux" or os.geteuid():
            pytest.skip("network namespaces need Linux and root")
        (self.folder / "resolv.conf").write_text(
            f"nameserver {HUB}\nsearch {DOMAIN}\noptions ndots:5\n"
        )
        dns = [program("dnsmasq"), "--no-daemon", "--conf-file=", "--no-resolv", "--no-hosts"]
        records = [f"--host-record={name}.{DOMAIN},{address}" for name, address in self._records()]
        self._hub = self._hold("hub", [*dns, "--local=/#/", *records], os.environ)
        _ip(
            self._hub,
            f"link add hub address {HUB_MAC} type bridge",
            f"address add {HUB}/24 dev hub",
            "link set hub up",
        )
        self._hub.stdin.close()

    def start(self, name, command=None, variables=None):
        """`command` and `variables` are for containers in which the operator supplies them."""
        spec = pod_templates()[self._apps[name]]["spec"]
        (container,) = spec["containers"]
        env = self._variables | _variables_of(container, name) | (variables or {})
        words = command or [*container["command"], *container["args"]]
        words = [re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], word) for word in words]
        volumes = {volume["name"]: volume for volume in spec.get("volumes", [])}
        for mount in container.get("volumeMounts", []):
            folder = self._volume(name, volumes[mount["name"]])
            words = [word.replace(f"={mount['mountPath']}", f"={folder}") for word in words]
        process, address = self._hold(name, words, env), self.addresses[name]
        cable = f"to{process.pid}"
        _ip(self._hub, f"link add {cable} up master hub type veth peer eth0 netns {process.pid}")
        _ip(process, f"address add {address}/24 dev eth0", "link set eth0 up")
        _ip(process, f"route add default via {HUB}")  # Ray takes its address from this route
        process.stdin.close()
        self.pods[name] = Pod(name, address, container, process, self.folder / f"{name}.log")
        return self.pods[name]

    def request(self, name, port, path, **form):
        """The reply's body, or None. It comes from outside the pod, as a probe does."""
        fields = [word for key in form for word in ("--data-urlencode", f"{key}={form[key]}")]
        url = f"http://{self.addresses[name]}:{port}{path}"
        curl = [program("curl"), "--silent", "--fail", "--noproxy", "*", "--max-time", "30"]
        done = subprocess.run([*_enter(self._hub), *curl, *fields, url], capture_output=True)
        return None if done.returncode else done.stdout.decode()

    def await_probes(self, pod):
        ports = {port["name"]: port["containerPort"] for port in pod.container.get("ports", [])}

        def answers(probe):
            assert pod.process.poll() is None, pod.log.read_text()
            port = ports.get(probe["port"], probe["port"])
            return self.request(pod.name, port, probe["path"]) is not None

        for kind in ("readinessProbe", "livenessProbe"):
            wait_until(lambda kind=kind: answers(pod.container[kind]["httpGet"]), timeout=150)

    def _records(self):
        selectors = {name: each["spec"]["selector"] for name, each in of_kind("Service").items()}
        selectors["sweepfarm-head-svc"] = {"app": "ray-head"}  # the operator makes this one
        for service, selector in selectors.items():
            for name, app in self._apps.items():
                if selects({"matchLabels": selector}, pod_templates()[app]["metadata"]["labels"]):
                    yield service, self.addresses[name]

    def _volume(self, pod, volume):
        claim = volume.get("persistentVolumeClaim", {}).get("claimName")
        folder = self.folder / (claim or f"{pod}-{volume['name']}")
        folder.mkdir()
        for path, text in (files_of(volume) if "configMap" in volume else {}).items():
            (folder / path).write_text(text)
        return folder

    def _hold(self, name, command, env):
        """In namespaces of its own, waiting for its input to close. All in them die with it."""
        resolver, log = self.folder / "resolv.conf", self.folder / f"{name}.log"
        prepare = f"ip link set lo up && mount --bind {resolver} /etc/resolv.conf && echo up"
        script = f'{prepare} && cat && exec "$@" >{log} 2>&1'
        apart = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--fork", "--kill-child"]
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", *apart, "sh", "-c", script, "sh", *command],
            env=env,
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.enter_context(process)
        self.callback(process.kill)
        if not process.stdout.readline():
            assert name == "hub", f"no namespaces for {name}"
            pytest.skip("this user may not make namespaces")
        return process


def _variables_of(container, pod_name):
    variables = {}
    for source in container.get("envFrom", []):
        variables |= of_kind("ConfigMap")[source["configMapRef"]["name"]]["data"]
    for each in container.get("env", []):
        field = each.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
        variables[each["name"]] = {"metadata.name": pod_name}[field] if field else each["value"]
    return variables


def _enter(process):
    return ["nsenter", "--net", "--target", str(process.pid)]


def _ip(process, *commands):
    for command in commands:
        subprocess.run([*_enter(process), "ip", *command.split()], check=True)
