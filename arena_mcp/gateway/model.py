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

    @property
    def id(self) -> str:
        return f"{self.provider}:{self.name}"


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

    def as_openai(self) -> Json:
        return {
            "prompt_tokens": self.prompt,
            "completion_tokens": self.completion,
            "total_tokens": self.prompt + self.completion,
            "prompt_tokens_details": {"cached_tokens": self.cached},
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

    @property
    def size(self) -> int:
        return len(self.text) + len(self.reasoning) + sum(len(c.name) + len(str(c.arguments)) for c in self.calls)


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
