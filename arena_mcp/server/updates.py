"""Resource updates: `resources/subscribe` on the handshake revisions, `subscriptions/listen` from 2026-07-28."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any

from mcp import types
from mcp.server import ServerRequestContext
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ResourceUpdated

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.operations import Caller
from arena_mcp.domain.requests import MAX_WAIT_SECONDS

RUN_PAUSE_SECONDS = 1
LIST_PAUSE_SECONDS = 5


async def subscribe(
    caller: Caller, context: ServerRequestContext[Any], params: types.SubscribeRequestParams
) -> types.EmptyResult:
    watchers = _watchers(context)
    if params.uri not in watchers or watchers[params.uri].done():
        watchers[params.uri] = asyncio.create_task(_watch(caller, params.uri, context.session.send_resource_updated))
    return types.EmptyResult()


async def unsubscribe(context: ServerRequestContext[Any], params: types.UnsubscribeRequestParams) -> types.EmptyResult:
    if watcher := _watchers(context).pop(params.uri, None):
        watcher.cancel()
    return types.EmptyResult()


def _watchers(context: ServerRequestContext[Any]) -> dict[str, asyncio.Task[None]]:
    """This connection's watchers, which end with it."""
    connection = context.session._connection  # The low-level server has no public way to it.
    watchers: dict[str, asyncio.Task[None]] = {}
    if "watchers" in connection.state:
        watchers = connection.state["watchers"]
    else:
        connection.state["watchers"] = watchers
        connection.exit_stack.callback(lambda: [watcher.cancel() for watcher in watchers.values()])
    return watchers


async def listen(
    caller: Caller, context: ServerRequestContext[Any], params: types.SubscriptionsListenRequestParams
) -> types.SubscriptionsListenResult:
    bus = InMemorySubscriptionBus()
    watchers = [
        asyncio.create_task(_watch(caller, uri, lambda changed: bus.publish(ResourceUpdated(changed))))
        for uri in set(params.notifications.resource_subscriptions or ())
    ]
    try:
        return await ListenHandler(bus)(context, params)
    finally:
        for watcher in watchers:
            watcher.cancel()


async def _watch(caller: Caller, uri: str, notify: Callable[[str], Awaitable[None]]) -> None:
    """The first look counts as a change, since the client may have read the resource just before it."""
    run = re.match("arena://runs/([^/?]+)/", uri)
    with suppress(ArenaError):  # What does not exist, or no longer does, has no updates.
        async for _ in _run_changes(caller, run[1]) if run else _list_changes(caller, uri):
            await notify(uri)


async def _run_changes(caller: Caller, run_id: str) -> AsyncIterator[None]:
    request = {"run_id": run_id, "cursor": 0, "limit": 10_000, "wait_seconds": MAX_WAIT_SECONDS}
    while True:
        page = await caller.call("get_events", request)
        if page["events"]:
            yield
        if page["done"]:
            return
        request["cursor"] = page["next_cursor"]
        await asyncio.sleep(RUN_PAUSE_SECONDS)


async def _list_changes(caller: Caller, uri: str) -> AsyncIterator[None]:
    seen = None
    while True:
        page = await caller.call("read_resource", {"uri": uri}, page_bytes=200_000)
        if page != seen:
            seen = page
            yield
        await asyncio.sleep(LIST_PAUSE_SECONDS)
