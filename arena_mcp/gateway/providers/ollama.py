"""Learns Ollama's context window, and finds out before each call whether Ollama would truncate the prompt.

Ollama does not refuse a prompt that is too long. It drops messages from the front, starting with the task.
"""

from collections.abc import Callable
from contextlib import suppress

from arena_mcp.gateway.conversation.window import TOKENS_PER_CHARACTER
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Json, Message, Model, Usage, image_url, mapping, number, objects
from arena_mcp.gateway.upstreams.http import Server
from arena_mcp.gateway.upstreams.stream_parser import parse

LOAD_SECONDS = 600
USUAL_WINDOWS = (2048, 4096)
MARKER = "Start of the conversation" + " ." * 16
"""Its length is a margin for the small differences between Ollama's APIs."""


async def load_model(server: Server, model: Model, seconds: float) -> Model:
    """Returns the model with the window that it was loaded with, or unchanged if it could not be loaded.

    A model that is already running is loaded too, since another program may have asked for a different window.
    """
    with suppress(ProviderError):
        await server.fetch(_route(model, "generate"), seconds, {"model": model.name, "stream": False})
        for entry in objects(mapping(await server.fetch(_route(model, "ps"), seconds)).get("models")):
            if entry.get("name") == model.name and (window := number(entry.get("context_length"))):
                return model.model_copy(update={"window": window})
    return model


class TruncationCheck:
    """Asks Ollama to render a lane's prompts without running the model. This also reloads an unloaded model."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._enabled = model.ollama and bool(model.window)
        self._warned = False

    async def require_fit(self, server: Server, conversation: list[Message], tools: list[Json], estimate: int) -> None:
        """Raises an overflow error if a marker placed just before the task is missing from the rendered prompt."""
        if not self._enabled:
            return
        messages = [_native_message(message) for message in conversation]
        messages.insert(int(messages[0]["role"] == "system"), {"role": "user", "content": MARKER})
        body = {"model": self._model.name, "messages": messages, "tools": tools, "stream": False}
        # Older versions ignore the flag and run the model, so limit what that costs.
        body |= {"_debug_render_only": True, "options": {"num_predict": 1}}
        try:
            answer = mapping(await server.fetch(_route(self._model, "chat"), LOAD_SECONDS, body))
        except ProviderError as error:
            if error.cause is Cause.OVERFLOW:
                raise
            return  # the call itself will report the error
        rendered = mapping(answer.get("_debug_info")).get("rendered_template")
        self._enabled = isinstance(rendered, str)
        if self._enabled and MARKER not in str(rendered):
            overflow = ProviderError(Cause.OVERFLOW, "Ollama would drop the start of the prompt")
            overflow.needed = max(estimate, (self._model.window or 0) + 1)
            raise overflow

    def was_truncated(self, characters: int, usage: Usage, warn: Callable[[str], None]) -> bool:
        """Looks for truncation in a finished call's token counts, for the cases that cannot be checked beforehand."""
        sent, window = characters * TOKENS_PER_CHARACTER, self._model.window if self._model.ollama else None
        windows = (window,) if window else USUAL_WINDOWS
        at_the_limit = any(0 <= size - usage.prompt <= 8 for size in windows) and sent > usage.prompt * 1.1
        far_below = self._model.ollama and sent > max(windows[-1], usage.prompt * 2)
        truncated = not self._enabled and (at_the_limit or far_below)
        if truncated and not self._warned:
            self._warned = True
            warn(
                f"The server read only {usage.prompt:,} tokens of a prompt of about {sent:,.0f}: "
                "Ollama truncates prompts to its context window."
            )
        elif not truncated and window and usage.prompt + usage.completion > window:
            warn("A reply ran past the context window, so Ollama may have finished it without seeing the task.")
        return truncated


def _native_message(message: Message) -> Json:
    urls = [image_url(part) for part in message.parts]
    functions = [{"name": call.name, "arguments": mapping(parse(call.arguments))} for call in message.calls]
    return {
        "role": message.role,
        "content": message.text,
        "thinking": message.state.reasoning if message.state and message.state.items else "",
        "images": [url.partition(";base64,")[2] for url in urls if ";base64," in url],
        "tool_calls": [{"function": function} for function in functions],
    }


def _route(model: Model, name: str) -> str:
    return f"{(model.base_url or '').removesuffix('/v1')}/api/{name}"
