"""What workers had and used of their nodes' cores."""

import pytest

from sweep_farm import nodes
from sweep_farm.nodes import NodeMeter, WorkerLoad, WorkerTime, this_node
from tests.lab.experiments.made_up import node_use


def test_a_node_s_use_is_the_mean_over_the_whole_time():
    meter, node = NodeMeter(), this_node("0123456789")
    meter.add(node, "long", WorkerTime(span_s=5, cpu_s=4, awaiting_s=1, machine_s=5))
    meter.add(node, "long", WorkerTime(span_s=5, cpu_s=5, awaiting_s=0, machine_s=2.5))
    meter.add(node, "short", WorkerTime(span_s=5, cpu_s=3, awaiting_s=2, machine_s=5))
    [use] = meter.use(10)
    assert use["node"].endswith(" (012345)")
    figures = "workers", "cores_used", "busiest_worker", "awaiting_a_core", "machine_busy"
    assert [use[key] for key in figures] == [2, 1.2, 0.9, 0.15, 0.75]


def test_a_container_with_a_quota_has_those_cores_to_itself(monkeypatch):
    def in_container(host, quotas):
        monkeypatch.setattr("platform.node", lambda: host)
        for module in "sweep_core.cores", nodes.__name__:
            monkeypatch.setattr(f"{module}.cpu_quotas", lambda: quotas)
        return this_node()

    assert in_container("a", [0.5]).cores == 0.5
    assert in_container("a", [0.5]).core_group != in_container("b", [0.5]).core_group
    assert in_container("a", []).core_group == in_container("b", []).core_group


@pytest.mark.parametrize(
    ("first", "second", "cores"),
    [
        ({}, {}, 2),  # two Ray nodes on one machine
        ({}, {"machine": "other"}, 4),
        ({}, {"core_group": "other"}, 2),  # quotas that the machine cannot honour
        ({"machine_cores": 64}, {"machine_cores": 64, "core_group": "other"}, 4),
        ({"cores": 1.5}, {"machine": "other"}, 3.5),
        ({"cores": 1}, {"machine": "other", "cores": 64, "machine_cores": 64}, 3),
    ],
)
def test_shared_cores_count_once_and_spare_ones_help_no_other_node(first, second, cores):
    load = WorkerLoad.on([node_use(2, cores=2) | first, node_use(2, cores=2) | second])
    assert (load.workers, load.cores, load.outnumbers_cores) == (4, cores, cores < 4)
