"""Error messages about providers. Each gives the cause and the command or setting that fixes it."""

from collections.abc import Collection

from arena_mcp.domain.results import Problem
from arena_mcp.domain.text import one_line
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.redaction import redact
from arena_mcp.settings import Provider

ANY = "any other provider"
_START = {
    "lmstudio": "Start LM Studio's server with `lms server start` or in its Developer tab, or correct {BASE_URL}.",
    "ollama": "Start Ollama with `ollama serve`, or correct {BASE_URL} or OLLAMA_HOST.",
    "embedded": "Try again; if it keeps stopping, free some memory or set {MODEL} to a smaller model.",
    ANY: "Check that the server is running and that {BASE_URL} is right.",
}
_GET_MODEL = {
    "lmstudio": "Download it with `lms get {model}` and load it with `lms load`, or set {MODEL} to an available model.",
    "ollama": "Download it with `ollama pull {model}`, or set {MODEL} to an available model.",
    "azure": "Set {MODEL}, or the `model` argument, to the name of one of your deployments.",
    ANY: "Set {MODEL}, or the `model` argument, to a model that the server has.",
}
_WIDEN = {
    "lmstudio": "Load the model with a larger context window: `lms load {model} --context-length 32768`.",
    "ollama": "Restart Ollama with a larger context window: `OLLAMA_CONTEXT_LENGTH=32768 ollama serve`.",
    "embedded": "Set {MODEL} to a model with a larger context window, or race on another provider.",
    ANY: "Give the server a larger context window (llama.cpp: `-c`, vLLM: `--max-model-len`), or choose another model.",
}
_STRONGER = {ANY: "Try a model that is better at tool calls."}

ADVICE: dict[Cause, tuple[str, dict[str, str]]] = {
    Cause.UNREACHABLE: ("{server} cannot be reached", _START),
    Cause.SILENT: (
        "{server} stopped responding",
        {ANY: "If it is just slow, raise request_timeout_seconds. Otherwise restart it."},
    ),
    Cause.STALLED: (
        "{server} stopped responding",
        {ANY: "If it is just slow, raise timeout_seconds. Otherwise restart it."},
    ),
    Cause.UNTRUSTED: (
        "{server} has a certificate that is not trusted",
        {ANY: "Set SSL_CERT_FILE to its certificate authority's PEM file."},
    ),
    Cause.DROPPED: ("{server} dropped the connection", _START),
    Cause.SERVER_ERROR: ("{server} failed", {ANY: "Look at the server's log or status page, then try again."}),
    Cause.OVERLOADED: ("{server} is overloaded", {ANY: "Try again later."}),
    Cause.CONTEXT_FULL: ("{server} ran out of shared context", _WIDEN),
    Cause.RATE_LIMIT: ("{server} is rate limiting requests", {ANY: "Try again later, or lower {CONCURRENCY}."}),
    Cause.OVER_QUOTA: (
        "The request is larger than the account's rate limit at {provider} allows, so waiting would not help",
        {ANY: "Upgrade the plan, choose another model, or set {CONTEXT_WINDOW} below the limit to shorten prompts."},
    ),
    Cause.OVERFLOW: ("The conversation does not fit the context window of {model}, even after compaction", _WIDEN),
    Cause.EMPTY_STREAM: ("{server} sent an empty answer, as some servers do when a prompt does not fit", _WIDEN),
    Cause.BAD_KEY: ("{server} refused the key", {ANY: "Set {API_KEY} to a valid key."}),
    Cause.NO_CREDIT: ("The account at {provider} is out of credit", {ANY: "Add credit, or change {API_KEY}."}),
    Cause.NO_MODEL: ('{server} has no model "{model}"', _GET_MODEL),
    Cause.WRONG_URL: (
        "{server} does not serve the OpenAI API at that URL",
        {ANY: "Correct {BASE_URL}; it usually ends in /v1."},
    ),
    Cause.NO_TOOLS: ("{model} does not support tool calls", {ANY: "Turn `strict` off and set {TOOLS}=prompted."}),
    Cause.NO_IMAGES: ("{model} does not take images", {ANY: "Choose a vision model, or turn `vision` off."}),
    Cause.REFUSED: ("{server} refused the request", {ANY: "Look at the server's log, or try another model."}),
    Cause.CUT_OFF: ("{model} wrote a tool call that was cut off, so it was not run", _STRONGER),
    Cause.MALFORMED_CALL: ("{model} wrote a tool call that could not be read", _STRONGER),
    Cause.EMPTY_REPLY: ("{model} gave an empty reply", _STRONGER),
}


def advise(error: ProviderError, provider: Provider, model: str = "", secrets: Collection[str] = ()) -> Problem:
    # Redact before shortening, or part of a key could remain.
    detail = one_line(redact(error.detail, secrets), 300).rstrip(".")
    problem = _fill(ADVICE[error.cause][0], provider, model) + (f" ({detail})." if detail else ".")
    return Problem(problem=redact(problem, secrets), fix=fix(error.cause, provider, model))


def fix(cause: Cause, provider: Provider, model: str = "") -> str:
    fixes = ADVICE[cause][1]
    return _fill(fixes.get(provider.name, fixes[ANY]), provider, model)


def _fill(template: str, provider: Provider, model: str) -> str:
    variables = {field.upper(): provider.variable(field) for field in Provider.model_fields}
    server = f"The {provider.name} server" + (f" at {provider.base_url}" if provider.base_url else "")
    return template.format(server=server, provider=provider.name, model=model or "MODEL", **variables)
