import pytest

from tests.arcade.arcades import Arcade


@pytest.fixture(scope="session")
def arcade(tmp_path_factory):
    with Arcade(tmp_path_factory.mktemp("arcade")) as running:
        yield running
