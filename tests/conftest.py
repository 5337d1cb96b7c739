import compileall
import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from sweep_core.settings import PREFIXES
from tests.support import program

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.upper().startswith(PREFIXES)]:
    del os.environ[name]

# Its idle threads would spin for a tenth of a second in each of hundreds of child processes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("PYTHONPATH", str(Path(__file__).parent / "startup"))

# Files are handed out in order. These are long, and would otherwise be left to the very end.
RUN_FIRST = "test_docs.py", "test_version_1.py"
# These files are short and never wait, so they keep every core busy until the end.
RUN_LAST = "tests/core/"

# Even headless, Chromium renders its address bar's pop-ups for each window, at 0.6 s of CPU.
UNSEEN_FEATURES = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess"
# Chromium heeds only the last --disable-features, so ours has to repeat Playwright's.
PLAYWRIGHT_DISABLES = (
    "AimEnabled,AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync,"
    "DestroyProfileOnBrowserClose,HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,"
    "MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch,"
    "SuppressFullscreenFromUnfocusedView,ThirdPartyStoragePartitioning"
)


def pytest_configure(config):
    """Compile the product once. Under PYTHONDONTWRITEBYTECODE, each child process would anew."""
    if not hasattr(config, "workerinput"):
        for package in config.rootpath.glob("*/sweep*/__init__.py"):
            compileall.compile_dir(package.parent, quiet=2)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Import the tests quickly: keep their bytecode, and hide them from the garbage collector.

    Its full passes would otherwise walk every library, and stall tests that time something.
    """
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    gc.disable()
    try:
        return (yield)
    finally:
        sys.dont_write_bytecode = before
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: (item.path.name not in RUN_FIRST, RUN_LAST in item.nodeid))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    """Keeps a developer's `.env` out of the tests, and the tests' results out of the checkout."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    offline = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    lean = f"--disable-features={UNSEEN_FEATURES},{PLAYWRIGHT_DISABLES}"
    chromium = program("chromium")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=[*offline, lean])
        yield launched
        launched.close()
