import os

import pytest

from tests.ovos.bus import Bus


@pytest.fixture(autouse=True)
def bus():
    url = os.environ.get("OVOS_URL")
    if not url or os.environ.get("OVOS_THROWAWAY") != url:
        pytest.fail("These tests delete every alert, so they need a throwaway instance: make ovos", pytrace=False)
    yield Bus(url)
    Bus(url).clear()
