import os

import pytest

from tests.home_assistant.home import Home, run


@pytest.fixture(scope="session", autouse=True)
def home():
    url = os.environ.get("HA_URL")
    if not url or os.environ.get("HA_THROWAWAY") != url:
        pytest.fail("These tests switch devices, so they need a throwaway instance: make home-assistant", pytrace=False)
    with Home(url, os.environ["HA_TOKEN"]) as instance:
        # The household's own rows, with names that the probes' own begin with.
        for item in ("хлеб", "молоко", "Чай"):
            instance.service("shopping_list/add_item", name=item)
        instance.service("todo/add_item", entity_id="todo.spisok_del", item="Позвонить маме")
        yield instance


@pytest.fixture(scope="session")
def first(home, tmp_path_factory):
    """All the shipped probes, on a quiet house."""
    return run(home, tmp_path_factory.mktemp("first"), "--allow-acts")
