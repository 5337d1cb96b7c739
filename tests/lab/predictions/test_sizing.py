from pathlib import Path

from sweep_core.latency import Uniform
from sweep_core.settings import Settings
from sweep_core.wire import Endpoint
from sweep_farm.simulator.forecast import Question
from sweep_farm.simulator.hardware import FREE, Costs
from sweep_lab.predictions.sizing import plan_for

STEADY = Settings(base_latency=dict.fromkeys(Endpoint, Uniform(10, 10)))


def test_a_target_is_met_by_a_cluster_that_is_not_saturated_and_not_much_larger():
    costs = Costs(worker_request_s=40e-6, server_request_s=20e-6)
    plan = plan_for(500e6, STEADY, Question("blind"), costs)
    assert 500e6 <= plan["score"] <= 600e6
    assert plan["workers"] > plan["shards"] > 10
    assert 0.5 < plan["worker_cpu"] < 0.85


def test_no_cluster_reaches_a_target_with_a_strategy_that_loses_points():
    Path("idle.py").write_text(
        "from sweep_farm.strategy import Strategy\n"
        "class Idle(Strategy):\n    def play(self, replies, elapsed_s): pass\n"
    )
    assert plan_for(1, STEADY, Question("idle.py"), FREE) is None


def test_a_rate_is_not_reached_by_points_that_come_after_the_deadline():
    slow = Settings(base_latency={**STEADY.latency, Endpoint.CHECK: Uniform(20_000, 20_000)})
    plan = plan_for(2 * 500, slow, Question("blind", duration_s=2), FREE, is_a_rate=True)
    assert 500 <= plan["points_per_second"] < 700
