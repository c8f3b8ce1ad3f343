"""Finds a server's API root, its models and their capabilities."""

import asyncio
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import ValidationError

from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Api, Json, Model, mapping, number, objects
from arena_mcp.gateway.upstreams.http import Server, api_roots
from arena_mcp.settings import BASE_URLS, LOCAL_PROVIDERS, Price, Provider

ANSWER_SECONDS = 5
HOSTED = tuple(name for name in BASE_URLS if name not in (*LOCAL_PROVIDERS, "custom"))
"""The built-in providers that charge, and so need a key and a named model."""
NATIVE_APIS: dict[str, Api] = {"openai": "responses", "anthropic": "messages"}
"""What `<PROVIDER>_API=auto` means. Every other provider is called through Chat Completions."""
LIST_QUERIES = {"anthropic": "?limit=1000", "nebius": "?verbose=true"}
# Later versions of Azure's API do not list deployments.
AZURE_DEPLOYMENTS = "/deployments?api-version=2023-03-15-preview"

# As named by LM Studio, vLLM, OpenRouter and Featherless, Groq, and Anthropic.
WINDOW_FIELDS = ("loaded_context_length", "max_model_len", "context_length", "context_window", "max_input_tokens")
_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|\btts\b|\bbge-|minilm", re.IGNORECASE)


@dataclass
class ServerInfo:
    """What a server reports about itself."""

    server: Server
    base_url: str
    seconds: float
    """The timeout for each request to it."""
    listed: dict[str, Json] | None = None
    """Each model's entry, or None if the server has no list of models."""
    props: Json = field(default_factory=dict)
    """llama.cpp's settings."""
    running: dict[str, Json] | None = None
    """Ollama's loaded models; None on any other server."""
    plan: Json = field(default_factory=dict)
    """The limits of a Featherless account."""
    complete: bool = True
    """False if the server may have models that are not in `listed`."""

    @property
    def chat_models(self) -> list[str]:
        """The names of the chat models, loaded ones first."""
        listed = self.listed or {}
        names = [n for n, entry in listed.items() if not _NOT_FOR_CHAT.search(f"{n} {entry.get('type', '')}")]
        return sorted(names, key=lambda n: listed[n].get("state") != "loaded" and n not in (self.running or {}))

    def find(self, name: str) -> str | None:
        """The name to send for the one that the user typed, or None if the server does not have that model."""
        if self.listed is None or name in self.listed:
            return name
        typed = name.lower().removeprefix("models/")
        for known in self.listed:
            if typed in (known.lower(), known.lower().removesuffix(":latest"), known.lower().rpartition("/")[2]):
                return known
        # Also accept an undated alias, a routing suffix such as `:nitro`, and any name for llama.cpp.
        alias = re.compile(rf"{re.escape(name.removesuffix('-latest'))}-[\d-]{{8,10}}")
        routed = "/" in name and name.rpartition(":")[0] in self.listed
        any_name = not self.complete or (self.props and len(self.listed) == 1)
        return name if routed or any_name or any(map(alias.fullmatch, self.listed)) else None

    async def describe(self, provider: Provider, name: str) -> Model:
        entry = (self.listed or {}).get(name, {})
        if self.plan and "concurrency_cost" not in entry:
            entry = entry | await _detail(self, f"/v1/models/{name}")
        shown = {} if self.running is None else await _detail(self, "/api/show", {"model": name})
        fixed = re.search(r"num_ctx\s+(\d+)", str(shown.get("parameters")))
        window = (
            number(mapping(self.props.get("default_generation_settings")).get("n_ctx"))
            or number((self.running or {}).get(name, {}).get("context_length"))
            or (int(fixed[1]) if fixed else None)
            or next(filter(None, (number(entry.get(key)) for key in WINDOW_FIELDS)), None)
        )
        window = min(filter(None, (window, number(self.plan.get("max_context_length")))), default=None)
        return Model(
            provider=provider.name,
            name=name,
            base_url=self.base_url,
            api=NATIVE_APIS.get(provider.name, "chat") if provider.api == "auto" else provider.api,
            window=provider.context_window or window,
            tools=self._tools(provider, entry, shown) if provider.tools == "auto" else provider.tools,
            vision=self._vision(entry, shown),
            listed_price=_price(entry),
            base_model=self.base_model(name),
            concurrency=self._concurrency(entry),
            ollama=self.running is not None and not shown.get("remote_host"),
            loads_at_first_call=self._swaps_models(provider),
        )

    def price(self, name: str) -> Price | None:
        return _price((self.listed or {}).get(name, {}))

    def base_model(self, name: str) -> str | None:
        entry = (self.listed or {}).get(name, {})
        return str(entry["model"]) if entry.get("object") == "deployment" and entry.get("model") else None

    def _swaps_models(self, provider: Provider) -> bool:
        """A local server that lists several models, such as llama-swap or LocalAI, seldom has them all in memory."""
        if provider.name in HOSTED or self.running is not None:
            return False
        return provider.name == "lmstudio" or len(self.chat_models) > 1

    def _concurrency(self, entry: Json) -> int | None:
        if units := number(self.plan.get("concurrency")):
            return max(1, units // (number(entry.get("concurrency_cost")) or 1))
        return 1 if self.running is not None else number(self.props.get("total_slots")) or None

    def _tools(self, provider: Provider, entry: Json, shown: Json) -> Literal["native", "prompted", "unknown"]:
        abilities = shown.get("capabilities") or entry.get("supported_parameters")
        if "supports_tools" in (caps := mapping(self.props.get("chat_template_caps"))):
            return "native" if caps["supports_tools"] else "prompted"
        if template := self.props.get("chat_template_tool_use") or self.props.get("chat_template"):
            return "native" if "tools" in str(template) else "prompted"
        if isinstance(abilities, list):
            return "native" if "tools" in abilities else "prompted"
        native = provider.name in ("openai", "anthropic") or "tool_use" in str(entry.get("capabilities"))
        return "native" if native else "unknown"

    def _vision(self, entry: Json, shown: Json) -> bool | None:
        if "vision" in (modalities := mapping(self.props.get("modalities"))):
            return bool(modalities["vision"])
        kinds = shown.get("capabilities") or mapping(entry.get("architecture")).get("input_modalities")
        return "vision" in kinds or "image" in kinds if isinstance(kinds, list) else None


async def inspect_server(server: Server, provider: Provider, seconds: float | None = None) -> ServerInfo:
    """Raises a ProviderError if the server is down or refuses the key."""
    found = await _find_list(server, provider, seconds or ANSWER_SECONDS)
    if provider.name == "azure":
        # Its list of models is the whole catalogue, but calls name a deployment.
        deployments = _by_id((await _detail(found, AZURE_DEPLOYMENTS)).get("data"))
        found.listed, found.complete = deployments, False
    elif provider.name == "featherless":
        found.plan = await _detail(found, "/v1/plan")
    elif provider.name == "gemini" and found.listed:
        found.listed = {name.removeprefix("models/"): entry for name, entry in found.listed.items()}
    elif provider.name not in HOSTED:
        await _inspect_local(found, provider)
    return found


async def _inspect_local(found: ServerInfo, provider: Provider) -> None:
    # llama.cpp lists its models to anyone, and checks the key only on its other routes.
    llama_cpp = any(entry.get("owned_by") == "llamacpp" for entry in (found.listed or {}).values())
    props, studio, ollama = await asyncio.gather(
        _detail(found, "/props", checks_key=llama_cpp), _detail(found, "/api/v0/models"), _detail(found, "/api/ps")
    )
    found.props = props if props.keys() & {"default_generation_settings", "chat_template", "chat_template_caps"} else {}
    for entry in objects(studio.get("data")):
        (found.listed or {}).get(str(entry.get("id")), {}).update(entry)
    if provider.name == "ollama" or "models" in ollama:
        found.running = {str(entry.get("name")): entry for entry in objects(ollama.get("models"))}


async def _find_list(server: Server, provider: Provider, seconds: float) -> ServerInfo:
    roots = api_roots(provider.base_url or "")
    query = LIST_QUERIES.get(provider.name, "")
    for root in roots:
        try:
            page = await server.fetch(f"{root}/models{query}", seconds)
        except ProviderError as error:
            down = error.cause in (Cause.UNREACHABLE, Cause.UNTRUSTED, Cause.SILENT, Cause.DROPPED)
            # A hosted list can be megabytes long, or closed to a restricted key. Calls will show any real error.
            excused = provider.name in HOSTED and (error.cause is Cause.SILENT or "scope" in error.detail)
            if (down or error.cause is Cause.BAD_KEY) and not excused and root == roots[0]:
                raise
            if excused:
                break
            continue
        if isinstance(page, list) or "data" in mapping(page):
            return ServerInfo(server, root, seconds, _by_id(page if isinstance(page, list) else page["data"]))
    return ServerInfo(server, roots[0], seconds)


def _by_id(entries: Any) -> dict[str, Json]:
    return {str(entry["id"]): entry for entry in objects(entries) if "id" in entry}


async def _detail(found: ServerInfo, path: str, body: Json | None = None, *, checks_key: bool = False) -> Json:
    try:
        return mapping(await found.server.fetch(found.base_url.removesuffix("/v1") + path, found.seconds, body))
    except ProviderError as error:
        if checks_key and error.cause is Cause.BAD_KEY:
            raise
        return {}


def _price(entry: Json) -> Price | None:
    per_token = mapping(entry.get("pricing"))
    try:
        cached, cache_write = per_token.get("input_cache_read"), per_token.get("input_cache_write")
        return Price(
            input=float(per_token["prompt"]) * 1e6,
            output=float(per_token["completion"]) * 1e6,
            cached=float(cached) * 1e6 if cached else None,
            cache_write=float(cache_write) * 1e6 if cache_write else None,
        )
    except (KeyError, TypeError, ValueError, ValidationError):
        return None
