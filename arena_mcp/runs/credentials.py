"""API keys, which are held in memory only. After a crash, clients and `config.toml` supply them again."""

import asyncio
from contextlib import suppress

from arena_mcp.domain.clock import awake_time
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import WaitingData
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.requests import Start
from arena_mcp.settings import Provider, Settings
from arena_mcp.store import RunRow

KEY_WAIT_SECONDS = 10
"""How long a worker that lacks a key holds a lane before it gives the lane back."""


class MissingKey(Exception):
    """This worker cannot do the work, which should go back into the queue."""


class RunCredentials:
    def __init__(self, settings: Settings, worker: str) -> None:
        self.own = settings
        """What the manager was started with."""
        self.latest = settings
        """What its most recent client had."""
        self._worker = worker
        self._keys: dict[str, str] = {}
        self._held: dict[str, tuple[Start, Settings]] = {}
        self.learn(settings)

    def learn(self, settings: Settings) -> None:
        self.latest = settings
        self._keys |= {_address(p): p.api_key for p in settings.providers.values() if p.base_url and p.api_key}

    def hold(self, run_id: str, request: Start, settings: Settings) -> None:
        """Keep a run's request and settings whole. The database has them without credentials."""
        self._held[run_id] = (request, settings)

    def held(self, run_id: str) -> tuple[Start, Settings] | None:
        return self._held.get(run_id)

    def release(self, run_id: str) -> None:
        self._held.pop(run_id, None)

    @property
    def run_ids(self) -> set[str]:
        return set(self._held)

    def restore(self, row: RunRow, stored: Settings) -> Settings:
        """The settings for a run that was started before a crash, or on another machine."""
        models = {"providers": {name: self._keyed(p) for name, p in stored.providers.items()}, "prices": stored.prices}
        if row.origin != self._worker:
            # Paths, toolchains and, above all, the choice of sandbox are each machine's own.
            return self.own.model_copy(update=models)
        now = self.latest
        secrets = {
            "environ": now.environ | {"PATH": stored.path},
            "tavily_api_key": now.tavily_api_key if now.tavily_base_url == stored.tavily_base_url else None,
            "langsmith_api_key": now.langsmith_api_key if now.langsmith_endpoint == stored.langsmith_endpoint else None,
        }
        return stored.model_copy(update={"home": self.own.home, "agents": now.agents, **models, **secrets})

    async def with_key(self, settings: Settings, name: str, emit: Emit, timeout: float | None) -> Settings:
        """The settings with this provider's key in them, once somebody has brought one for the same base URL."""
        provider = self._keyed(settings.providers[name])
        if provider.keyed and not provider.api_key:
            began = awake_time()
            where = f"{provider.variable('api_key')} for {provider.base_url}"
            emit(
                EventType.WAITING,
                f"Waiting for a key: set {where} in a client or in config.toml.",
                data=WaitingData(on="key"),
            )
            while not (provider := self._keyed(provider)).api_key:
                if timeout and awake_time() - began > timeout:
                    raise MissingKey
                await asyncio.sleep(0.5)
                with suppress(ArenaError):
                    self.learn(Settings.load(self.latest.environ, self.latest.cwd))
            waited = round((awake_time() - began) * 1000)
            emit(EventType.WAITING, "The key arrived.", duration_ms=waited, data=WaitingData(on="key"))
        return settings.model_copy(update={"providers": settings.providers | {name: provider}})

    def _keyed(self, provider: Provider) -> Provider:
        if provider.api_key or not provider.keyed:
            return provider
        return provider.model_copy(update={"api_key": self._keys.get(_address(provider))})


def _address(provider: Provider) -> str:
    return (provider.base_url or "").rstrip("/")
