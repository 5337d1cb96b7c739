import os

import pytest
from hypothesis import settings

from sweep_core.settings import PREFIXES
from tests.support import program

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.upper().startswith(PREFIXES)]:
    del os.environ[name]

# Files are handed out in order. These are long, and would otherwise be left to the very end.
RUN_FIRST = "test_docs.py", "test_version_1.py"


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in RUN_FIRST)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    """Keeps a developer's `.env` out of the tests, and the tests' results out of the checkout."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    offline = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    chromium = program("chromium")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=offline)
        yield launched
        launched.close()
