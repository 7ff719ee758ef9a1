import shutil
from contextlib import suppress

import pytest

from tests.support.pages import FAULTS
from tests.support.stack import Stack

# `pytest -m live` loads this file too, and must work without the test extra.
with suppress(ImportError):
    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
    settings.load_profile("seeded")


def pytest_itemcollected(item):
    for fixture, mark in (("engine", "docker"), ("browser", "browser")):
        if fixture in getattr(item, "fixturenames", ()):
            item.add_marker(mark)


@pytest.fixture
def stack(tmp_path):
    assistant = Stack(tmp_path)
    yield assistant
    assistant.over.set()
    assistant.stop()


@pytest.fixture(scope="session")
def engine():
    from tests.support.engine import private_engine, why_no_engine

    if reason := why_no_engine():
        pytest.skip(reason)
    with private_engine() as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("browser tests need chromium on the PATH")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        yield chromium
        chromium.close()


@pytest.fixture(params=[(390, 844), (1280, 800)], ids=["phone", "desktop"])
def visit(request, browser):
    """Opens a page with the network off. A request that leaves it, a script error and a broken layout fail the test."""
    (width, height), pages, trouble = request.param, [], []

    def open_page(path, place="", **options):
        size = {"width": width, "height": height}
        page = browser.new_page(offline=True, viewport=size, has_touch=width < 500, **options)
        page.set_default_timeout(10_000)
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(path.as_uri() + place)
        pages.append(page)
        assert page.evaluate(FAULTS) == []
        return page

    yield open_page
    for page in pages:
        trouble += page.evaluate(FAULTS)
        page.close()
    assert trouble == []
