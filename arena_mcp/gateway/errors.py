"""Classifies the errors that model servers return."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from arena_mcp.domain.blame import Failure
from arena_mcp.gateway.model import mapping, number


class Cause(Enum):
    UNREACHABLE = auto()
    UNTRUSTED = auto()
    SILENT = auto()
    STALLED = auto()
    DROPPED = auto()
    SERVER_ERROR = auto()
    OVERLOADED = auto()
    CONTEXT_FULL = auto()
    """Parallel calls together filled a context that the server shares between them."""
    RATE_LIMIT = auto()
    OVER_QUOTA = auto()
    """One request is larger than the account may send in a minute, so waiting does not help."""
    OVERFLOW = auto()
    EMPTY_STREAM = auto()
    BAD_KEY = auto()
    NO_CREDIT = auto()
    NO_MODEL = auto()
    WRONG_URL = auto()
    NO_TOOLS = auto()
    NO_IMAGES = auto()
    REFUSED = auto()
    CUT_OFF = auto()
    MALFORMED_CALL = auto()
    EMPTY_REPLY = auto()


FAILURES = {
    Cause.UNREACHABLE: Failure.OUTAGE,
    Cause.UNTRUSTED: Failure.REQUEST_REFUSED,
    Cause.SILENT: Failure.OUTAGE,
    Cause.STALLED: Failure.OUTAGE,
    Cause.DROPPED: Failure.OUTAGE,
    Cause.SERVER_ERROR: Failure.OUTAGE,
    Cause.OVERLOADED: Failure.OUTAGE,
    Cause.CONTEXT_FULL: Failure.OUTAGE,
    Cause.RATE_LIMIT: Failure.RATE_LIMITED,
    Cause.OVER_QUOTA: Failure.REQUEST_REFUSED,
    Cause.OVERFLOW: Failure.CONTEXT_OVERFLOW,
    Cause.EMPTY_STREAM: Failure.OUTAGE,
    Cause.BAD_KEY: Failure.BAD_KEY,
    Cause.NO_CREDIT: Failure.BAD_KEY,
    Cause.NO_MODEL: Failure.REQUEST_REFUSED,
    Cause.WRONG_URL: Failure.REQUEST_REFUSED,
    Cause.NO_TOOLS: Failure.REQUEST_REFUSED,
    Cause.NO_IMAGES: Failure.REQUEST_REFUSED,
    Cause.REFUSED: Failure.REQUEST_REFUSED,
    Cause.CUT_OFF: Failure.UNUSABLE_OUTPUT,
    Cause.MALFORMED_CALL: Failure.UNUSABLE_OUTPUT,
    Cause.EMPTY_REPLY: Failure.UNUSABLE_OUTPUT,
}

# The message takes priority over the status: servers may send a 500 for a model's mistake and a 200 for their own. The
# first match wins.
MESSAGE_PATTERNS = {
    Cause.MALFORMED_CALL: r"error parsing tool call|failed to parse tool call|tool_use_failed|failed to parse input at",
    Cause.CUT_OFF: r"could not finish the message because max_tokens",
    Cause.NO_CREDIT: r"insufficient[_ ](quota|credits|balance)|credit balance is too low",
    Cause.OVER_QUOTA: r"request too large for .{0,300}tokens per|quota exceeded for .{0,200}limit: 0\b",
    Cause.CONTEXT_FULL: r"context size has been exceeded|failed to find (a memory slot|free space in the kv cache)",
    Cause.OVERFLOW: (
        r"context_length_exceeded|exceed_context_size|maximum (context|model) length|context length of only|n_keep: ?\d"
        r"|(prompt|input) is too long|exceeds? (the )?(available |model's )?(context|maximum number of tokens)"
        r"|prompt is longer than the context|no user query found in messages"
    ),
    Cause.NO_TOOLS: r"does not support tools|enable-auto-tool-choice|requires --jinja|endpoints .*support tool use",
    Cause.NO_IMAGES: (
        r"(image|vision|multi-?modal).{0,60}(not supported|unsupported|only supported|not enabled)"
        r"|(not support|not a|unsupported|unknown variant|no endpoints).{0,40}(image|vision|multi-?modal)"
    ),
    # OpenRouter's 404 when the account's settings rule out every host of the model.
    Cause.REFUSED: r"no endpoints (found|available)|no allowed providers",
    Cause.WRONG_URL: r"unexpected endpoint",
    Cause.NO_MODEL: (
        r"model_not_found|model .{0,120}(not found|does not exist)|no models? loaded|not a valid model"
        r"|deploymentnotfound|models/\S+ is (not found|no longer available)|not_found_error.{0,20}\"model: "
    ),
    Cause.BAD_KEY: (
        r"invalid[_ ](x-)?api[_ -]key|incorrect api key|api key (not valid|expired)|pass a valid api key"
        r"|authentication_error"
    ),
    Cause.RATE_LIMIT: r"rate[_ ]limit",
    Cause.OVERLOADED: r"overloaded|experiencing high demand",
}
STATUSES = {
    401: Cause.BAD_KEY,
    402: Cause.NO_CREDIT,
    403: Cause.BAD_KEY,
    404: Cause.WRONG_URL,
    405: Cause.WRONG_URL,
    408: Cause.SERVER_ERROR,
    409: Cause.SERVER_ERROR,
    413: Cause.OVERFLOW,
    429: Cause.RATE_LIMIT,
    529: Cause.OVERLOADED,
}
_WINDOW = re.compile(
    r"(?:n_ctx\W+|maximum (?:context|model) length (?:is|of) |context length of only "
    r"|context (?:size|window) \(?(?:of )?|tokens > |tokens allowed \(?)(\d[\d,]*)"
)
_NEEDED = re.compile(
    r"(?:n_prompt_tokens\W+|n_keep: ?|resulted in |keep the first |too long: |request has |input token count \()(\d+)"
    r"|(\d+) in the messages"
)
_RETRY_DELAY = re.compile(r'"retrydelay": "(\d+(?:\.\d+)?)s"')


class ProviderError(Exception):
    """One attempt at a call failed. `detail` comes from the server, so it may contain an API key."""

    def __init__(self, cause: Cause, detail: str = "", *, wait: float | None = None, parameter: str = "") -> None:
        super().__init__(cause.name)
        self.cause, self.detail, self.wait, self.parameter = cause, detail, wait, parameter
        self.window: int | None = None
        self.needed: int | None = None

    @property
    def failure(self) -> Failure:
        return FAILURES[self.cause]


def read_error(status: int, body: Any, headers: Mapping[str, str] | None = None) -> ProviderError:
    """`body` is the parsed JSON, or the raw text if it is not JSON."""
    error = _unwrap(body)
    fields = mapping(error)
    text = (error if isinstance(error, str) else json.dumps(error))[:8000].lower()
    if status == 200:
        own = number(fields.get("code")) or number(fields.get("status"))
        status = own if 400 <= own < 600 else 400 if "invalid_request" in text else 200
    cause = next((cause for cause, pattern in MESSAGE_PATTERNS.items() if re.search(pattern, text)), None)
    if status == 429 and cause not in (Cause.NO_CREDIT, Cause.OVER_QUOTA):
        cause = Cause.RATE_LIMIT
    cause = cause or STATUSES.get(status) or (Cause.REFUSED if 300 <= status < 500 else Cause.SERVER_ERROR)
    detail = _message(error)
    if raw := (metadata := mapping(fields.get("metadata"))).get("raw"):
        # OpenRouter's own message is only "Provider returned error".
        original = _unwrap(raw)
        detail, fields = f"{metadata.get('provider_name') or detail}: {_message(original)}", mapping(original)
    result = ProviderError(
        cause,
        detail if status == 200 else f"HTTP {status}: {detail}".removesuffix(": "),
        wait=_retry_after(headers or {}, text),
        parameter=str(fields.get("param") or ""),
    )
    if cause is Cause.OVERFLOW:
        result.window, result.needed = _figure(_WINDOW, text), _figure(_NEEDED, text)
    return result


def _unwrap(body: Any) -> Any:
    """The error in a response body. Gemini puts the body in a list, and OpenRouter passes one on as JSON text."""
    with suppress(TypeError, ValueError, RecursionError):
        body = json.loads(body)
    if isinstance(body, list) and body:
        body = body[0]
    return mapping(body).get("error") or body


def _message(error: Any) -> str:
    message = mapping(error).get("message") or mapping(error).get("detail") or error
    return message if isinstance(message, str) else json.dumps(message, ensure_ascii=False)


def _figure(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(text)
    return int(found[found.lastindex or 0].replace(",", "")) or None if found else None


def _retry_after(headers: Mapping[str, str], text: str) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    delay = _RETRY_DELAY.search(text)
    return float(delay[1]) if delay else None
