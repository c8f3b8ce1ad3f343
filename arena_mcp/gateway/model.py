"""The gateway's data types: models, replies, tool calls and token usage."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

from arena_mcp.settings import Price

Json = dict[str, Any]
Api = Literal["chat", "responses", "messages"]


class Model(BaseModel):
    """A resolved model. It contains no API key, so it is safe to store."""

    provider: str
    name: str
    base_url: str | None = None
    note: str = ""
    """Why this provider was chosen, if the user did not name one."""
    api: Api = "chat"
    window: int | None = None
    tools: Literal["native", "prompted", "unknown"] = "unknown"
    vision: bool | None = None
    listed_price: Price | None = None
    """The price in the server's list of models."""
    base_model: str | None = None
    """The model that an Azure deployment serves, under whose name its price is found."""
    concurrency: int | None = None
    """How many calls the server or the plan allows at once, if it says so and the user has not set a limit."""
    ollama: bool = False
    """True if the server is Ollama, whatever the provider's name."""
    loads_at_first_call: bool = False
    """Its server may have to load it first, and sends nothing meanwhile. Ollama is asked to load it beforehand."""

    @property
    def id(self) -> str:
        return f"{self.provider}:{self.name}"

    @property
    def is_claude(self) -> bool:
        return self.provider == "anthropic" or "claude" in self.name.lower() or self.name.startswith("anthropic/")


def split_model(text: str, providers: Container[str]) -> tuple[str | None, str]:
    """Splits `provider:name`. Names may contain colons (`qwen3:8b`), so only a known provider is split off."""
    head, colon, rest = text.partition(":")
    provider = head.strip().lower()
    return (provider, rest.strip()) if colon and provider in providers else (None, text.strip())


@dataclass(frozen=True)
class Usage:
    prompt: int = 0
    completion: int = 0
    cached: int = 0
    reasoning: int = 0
    cost: float | None = None
    estimated: bool = False
    cache_write: int = 0
    """Like `cached`, this is a part of `prompt`."""
    long_cache_write: int = 0
    """The part of `cache_write` that is kept for an hour or more, at a higher price."""
    reasoning_apart: bool = False
    """The server does not count reasoning as part of the reply, so a reply limit may not bound it."""

    def as_openai(self) -> Json:
        return {
            "prompt_tokens": self.prompt,
            "completion_tokens": self.completion,
            "total_tokens": self.prompt + self.completion,
            "prompt_tokens_details": {"cached_tokens": self.cached, "cache_write_tokens": self.cache_write},
            "completion_tokens_details": {"reasoning_tokens": self.reasoning},
        }


@dataclass
class Call:
    name: str = ""
    arguments: Any = ""
    """The value as received. After repair it is the JSON text of an object."""
    id: str = ""
    extra: Json | None = None
    """Provider data to send back with the call, such as Gemini's signature."""


@dataclass
class Reply:
    text: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    finish: str = ""
    usage: Usage = Usage()
    items: list[Json] = field(default_factory=list)
    """What the provider needs back: the reply's content blocks, output items or `reasoning_details`."""
    native: Json | None = None
    """The whole reply as the Responses or Messages API sent it."""

    @property
    def size(self) -> int:
        return len(self.text) + len(self.reasoning) + sum(len(c.name) + len(str(c.arguments)) for c in self.calls)


@dataclass(frozen=True)
class Answer:
    completion: Json
    """The repaired reply, as an OpenAI chat completion."""
    native: Json | None = None
    """The provider's own reply, if the request was forwarded."""
    repaired: bool = False
    """The text or the calls in `native` are not those in `completion`."""


@dataclass(frozen=True)
class TurnState:
    """The parts of an assistant turn that agents drop, such as signed thinking. Only `api`'s upstream reads `items`."""

    api: Api
    items: list[Json]
    text: str | None
    """The text that the agent was given, or None if a repair made it differ from the text in `items`."""
    reasoning: str = ""
    tokens: int = 0
    """The reasoning tokens that sending `items` adds to a prompt."""


@dataclass
class Message:
    """A message as it goes to a provider. `content` is text, or a list of text and `image_url` parts."""

    role: str
    content: str | list[Json]
    calls: list[Call] = field(default_factory=list)
    call_id: str = ""
    """The call that a `tool` message answers."""
    cache_control: Json | None = None
    state: TurnState | None = None

    @property
    def text(self) -> str:
        return text_of(self.content)

    @property
    def parts(self) -> list[Json]:
        """The content as parts. Blank text is left out, because providers refuse it."""
        parts = [{"type": "text", "text": self.content}] if isinstance(self.content, str) else objects(self.content)
        return [part for part in parts if part.get("type") == "image_url" or text_of([part]).strip()]


@dataclass(frozen=True)
class NativeRequest:
    """An outside agent's request as it was sent, for forwarding to a provider that has the same API."""

    api: Api
    body: Json
    headers: dict[str, str] = field(default_factory=dict)


def image_url(part: Json) -> str:
    given = part.get("image_url")
    return given if isinstance(given, str) else str(mapping(given).get("url") or "")


def mapping(value: Any) -> Json:
    """`value` if it is a dict, else an empty one. Servers may send null, a string or a list in place of an object."""
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def number(value: Any) -> int:
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**40 else 0


def text_of(content: Any) -> str:
    """The text of a message, whether its content is a string or a list of parts."""
    if isinstance(content, str):
        return content
    return "\n\n".join(part["text"] for part in objects(content) if isinstance(part.get("text"), str))
