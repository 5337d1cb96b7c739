import pytest

from sweep_farm.driver.limits import Utilisation, find_limit


@pytest.mark.parametrize(
    ("server", "worker", "node", "connections", "overhead", "limit"),
    [
        (0.1, 0.2, 0.2, 0, 0.02, "injected latency"),
        (0.1, 0.2, 1.0, 0, 0.1, "injected latency"),
        (0.95, 0.6, 0.8, 0, 0.8, "server CPU"),
        (0.6, 0.97, 0.8, 0.9, 0.8, "worker CPU"),
        (0.4, 0.7, 1.0, 0, 0.9, "worker CPU"),
        (0.13, 0.1, 1.0, 0, 0.6, "machine CPU"),
        (None, 0.2, 1.0, 0, 0.6, "machine CPU"),
        (None, 0.2, 0.6, 0, 0.7, "server CPU"),
        (0.3, 0.4, 0.4, 0.9, 0.02, "connections"),
        (0.05, 0.1, 0.1, 0, 0.6, "network"),
        (0.05, 0.1, 0.1, 0, None, "unknown"),
    ],
)
def test_the_limit_is_named_from_where_the_time_went(
    server, worker, node, connections, overhead, limit
):
    assert find_limit(Utilisation(server, worker, node, connections, overhead)).name == limit
