"""Sets up a fresh Home Assistant through its public API, and prints a token. Usage: onboard.py URL PID"""

import asyncio
import itertools
import os
import secrets
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import aiohttp

START_SECONDS = 180
LISTS = {"shopping_list": {}, "local_todo": {"todo_list_name": "Список дел"}}


async def call(session: aiohttp.ClientSession, method: str, path: str, **request: Any) -> Any:
    async with session.request(method, path, **request) as response:
        return await response.json()


async def wait_for(session: aiohttp.ClientSession, pid: int, path: str, holds: Callable[[Any], bool]) -> None:
    give_up = time.monotonic() + START_SECONDS
    while time.monotonic() < give_up:
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            sys.exit("Home Assistant has exited. The end of its log:")
        with suppress(aiohttp.ClientError):
            if holds(await call(session, "GET", path)):
                return
        await asyncio.sleep(0.1)
    sys.exit(f"{path} was not ready in {START_SECONDS} s. The end of Home Assistant's log:")


async def create_owner(session: aiohttp.ClientSession, client: str) -> str:
    # The later steps of onboarding would set up integrations that need the internet.
    owner = {"name": "probe", "username": "probe", "password": secrets.token_hex(12), "language": "ru"}
    created = await call(session, "POST", "/api/onboarding/users", json=owner | {"client_id": client})
    grant = {"grant_type": "authorization_code", "code": created["auth_code"], "client_id": client}
    return (await call(session, "POST", "/auth/token", data=grant))["access_token"]


async def create_lists(session: aiohttp.ClientSession) -> None:
    flows = "/api/config/config_entries/flow"
    for handler, answer in LISTS.items():
        flow = await call(session, "POST", flows, json={"handler": handler})
        done = await call(session, "POST", f"{flows}/{flow['flow_id']}", json=answer)
        if done["type"] != "create_entry":
            sys.exit(f"{handler} was not set up: {done}")


async def finish_over_websocket(session: aiohttp.ClientSession, access_token: str) -> str:
    """The steps that the REST API lacks. Gives a long-lived token."""
    async with session.ws_connect("/api/websocket") as socket:
        await socket.receive_json()
        await socket.send_json({"type": "auth", "access_token": access_token})
        await socket.receive_json()
        ids = itertools.count(1)

        async def command(kind: str, **arguments: Any) -> Any:
            await socket.send_json({"id": next(ids), "type": kind, **arguments})
            answer = await socket.receive_json()
            if not answer["success"]:
                sys.exit(f"{kind} failed: {answer}")
            return answer["result"]

        # `http:` in YAML is a five-minute trial. Unless it is promoted, Home Assistant restarts on its default port.
        await command("http/config/promote")
        await command(
            "homeassistant/expose_entity",
            assistants=["conversation"],
            entity_ids=["input_boolean.kettle"],
            should_expose=True,
        )
        areas = {area["name"]: area["area_id"] for area in await command("config/area_registry/list")}
        await command(
            "config/entity_registry/update", entity_id="light.lamp", aliases=["Лампа", "лампу"], area_id=areas["Кухня"]
        )
        await command("conversation/prepare", language="ru")
        return await command("auth/long_lived_access_token", client_name="probe", lifespan=30)


async def onboard(url: str, pid: int) -> str:
    async with aiohttp.ClientSession(url, raise_for_status=True) as session:
        await wait_for(session, pid, "/api/onboarding", bool)
        access_token = await create_owner(session, f"{url}/")
        session.headers["Authorization"] = f"Bearer {access_token}"
        await wait_for(session, pid, "/api/core/state", lambda core: core["state"] == "RUNNING")
        if (await call(session, "GET", "/api/config"))["recovery_mode"]:
            sys.exit("Home Assistant started in recovery mode. The end of its log:")
        await create_lists(session)
        return await finish_over_websocket(session, access_token)


if __name__ == "__main__":
    print(asyncio.run(onboard(sys.argv[1], int(sys.argv[2]))))
