import os

import httpx
import pytest


@pytest.fixture(autouse=True)
def agno():
    """Its own API, seen without the harness."""
    llm, url = os.environ.get("LLM_URL"), os.environ.get("AGNO_URL")
    if os.environ.get("AGNO_THROWAWAY") != f"{llm} {url}":
        pytest.fail(
            "These tests write and delete memories, so they need a throwaway instance: make agno", pytrace=False
        )
    headers = {"Authorization": f"Bearer {os.environ['AGNO_TOKEN']}"}
    with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as client:
        yield client
