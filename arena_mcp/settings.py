"""Settings: a client's environment first, then `config.toml` in the home."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from arena_mcp.domain.errors import ArenaError, cause_of, explain, unknown
from arena_mcp.domain.event_data import Effort
from arena_mcp.domain.text import decode
from arena_mcp.home import find_home

BASE_URLS = {
    "lmstudio": "http://localhost:1234/v1",
    "ollama": "http://localhost:11434/v1",
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "azure": None,
    "featherless": "https://api.featherless.ai/v1",
    "nebius": "https://api.tokenfactory.nebius.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "aisa": "https://api.aisa.one/v1",
    "custom": None,
    "embedded": None,
}
LOCAL_PROVIDERS = ("lmstudio", "ollama", "embedded")
VENDOR_NAMES = {
    "OLLAMA_BASE_URL": "OLLAMA_HOST",
    "AZURE_BASE_URL": "AZURE_OPENAI_ENDPOINT",
    "AZURE_API_KEY": "AZURE_OPENAI_API_KEY",
}
"""The names that vendors' own tools read. Each is used if Arena's name is not set."""

SettingSource = Literal["environment", "config.toml"]


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("it must be a whole address that starts with http:// or https://")
    return url


Secret = Annotated[str | None, Field(exclude=True, repr=False)]
"""Held in memory only: no dump of the settings has it."""
Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Url = Annotated[str, AfterValidator(_web_address)]
Paths = Annotated[list[str], BeforeValidator(lambda v: v.split(os.pathsep) if isinstance(v, str) else v)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Provider(Section):
    name: str
    base_url: str | None = None
    model: str | None = None
    api_key: Secret = None
    concurrency: int = Field(32, ge=1)
    context_window: int | None = Field(None, ge=1)
    tools: Annotated[Literal["auto", "native", "prompted"], Lower] = "auto"
    api: Annotated[Literal["auto", "chat", "responses", "messages"], Lower] = "auto"
    configured: bool = False
    """The user set something for it."""
    keyed: bool = False
    """It had a key, so a lane that restarts without one must wait."""

    def variable(self, field: str) -> str:
        """The name to tell a user, such as `OPENAI_API_KEY`."""
        return _variable(self.name, field)


class Price(Section):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)


def _agents_md(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) and value.strip().lower() in ("repo", "none") else value


class McpServerConfig(Section):
    command: str | list[str]
    args: list[str] = []
    env: dict[str, str] = {}
    paths: Paths = []


class AgentConfig(Section):
    """An entry under `[agents]`: a variant (`base`), a Python agent (`factory`) or an ACP agent (`command`)."""

    description: str = ""
    base: Annotated[str, Lower] | None = None
    effort: Annotated[Effort, Lower] | None = None
    prompt: str | None = None
    planning: bool | None = None
    subagents: bool | None = None
    agents_md: Annotated[str, BeforeValidator(_agents_md)] | None = None
    """`repo`, `none`, or the path of a file."""
    skills: Paths = []
    mcp_servers: dict[str, McpServerConfig] = {}
    factory: str | None = None
    command: str | list[str] | None = None
    env: dict[str, str] = {}
    files: dict[str, str] = {}
    paths: Paths = []


class Settings(Section):
    """One client's settings. A field's alias is its name in the environment and in `config.toml`."""

    model_config = ConfigDict(validate_by_name=True)

    home: Path
    cwd: Path
    path: str = Field(os.defpath, alias="PATH")
    environ: dict[str, str] = Field({}, exclude=True, repr=False)
    """The client's whole environment, for git, the model hub and package indexes. It may hold keys."""
    sources: dict[str, SettingSource] = Field({}, exclude=True, repr=False)
    """Where each setting that the user gave came from."""

    provider: Annotated[str, Lower] | None = Field(None, alias="AI_PROVIDER")
    providers: dict[str, Provider] = {}
    prices: dict[str, Price] = {}
    agents: dict[str, AgentConfig] = {}

    sandbox: Annotated[Literal["auto", "bubblewrap", "kernel", "container", "langsmith", "local"], Lower] = Field(
        "auto", alias="ARENA_SANDBOX"
    )
    sandbox_paths: Paths = Field([], alias="ARENA_SANDBOX_PATHS")
    share_loopback: bool = Field(False, alias="ARENA_SHARE_LOOPBACK")
    setup_credentials: bool = Field(False, alias="ARENA_SETUP_CREDENTIALS")
    setup_timeout_seconds: float = Field(1200, gt=0, alias="ARENA_SETUP_TIMEOUT_SECONDS")
    memory_mb: int = Field(4096, ge=64, alias="ARENA_MEMORY_MB")
    max_processes: int = Field(1024, ge=16, alias="ARENA_MAX_PROCESSES")
    max_repository_mb: int = Field(2048, ge=1, alias="ARENA_MAX_REPOSITORY_MB")
    max_fork_mb: int = Field(10_240, ge=1, alias="ARENA_MAX_FORK_MB")
    max_snapshots_mb: int = Field(20_480, ge=1, alias="ARENA_MAX_SNAPSHOTS_MB")
    container_image: str | None = Field(None, alias="ARENA_CONTAINER_IMAGE")
    container_cpus: float = Field(2, gt=0, alias="ARENA_CONTAINER_CPUS")
    docker_host: str | None = Field(None, alias="DOCKER_HOST")

    database_url: Secret = Field(None, alias="ARENA_DATABASE_URL")
    lanes: int = Field(32, ge=1, alias="ARENA_LANES")
    max_queued_lanes: int = Field(20_000, ge=1, alias="ARENA_MAX_QUEUED_LANES")
    worker_timeout_seconds: float = Field(20, ge=1, alias="ARENA_WORKER_TIMEOUT_SECONDS")
    idle_seconds: float = Field(900, gt=0, alias="ARENA_IDLE_SECONDS")

    token: Secret = Field(None, alias="ARENA_TOKEN")
    public_url: Url | None = Field(None, alias="ARENA_PUBLIC_URL")
    dashboard_port: int = Field(7337, ge=0, le=65535, alias="ARENA_DASHBOARD_PORT")

    tavily_api_key: Secret = Field(None, alias="TAVILY_API_KEY")
    tavily_base_url: str | None = Field(None, alias="TAVILY_BASE_URL")
    langsmith_tracing: bool = Field(False, alias="LANGSMITH_TRACING")
    langsmith_api_key: Secret = Field(None, alias="LANGSMITH_API_KEY")
    langsmith_endpoint: str | None = Field(None, alias="LANGSMITH_ENDPOINT")
    langsmith_project: str = Field("arena", alias="LANGSMITH_PROJECT")

    @classmethod
    def load(cls, environ: Mapping[str, str], cwd: Path) -> Self:
        home = find_home(environ, cwd)
        file = home / "config.toml"
        config = _read_config(file)
        tables = {name: _table(config, name, file) for name in ("providers", "prices", "agents")}
        declared = {name.lower(): fields for name, fields in tables.pop("providers").items()}
        names = [*BASE_URLS, *(name for name in declared if name not in BASE_URLS)]
        aliases = [field.alias for field in cls.model_fields.values() if field.alias]
        known = aliases + [_variable(name, field) for name in names for field in _PROVIDER_FIELDS]
        known += VENDOR_NAMES.values()

        in_file = {_config_name(key, known, file): value for key, value in config.items()}
        in_tables = {_variable(name, field) for name, fields in declared.items() for field in fields}
        in_environ = _read_environ(environ, known)
        values = in_file | in_environ
        sources = dict.fromkeys([*sorted(in_tables), *in_file], "config.toml") | dict.fromkeys(
            in_environ, "environment"
        )
        for name, vendors in VENDOR_NAMES.items():
            if name in sources:
                sources.pop(vendors, None)
            elif vendors in values:
                values[name] = _ollama_url(str(values[vendors])) if vendors == "OLLAMA_HOST" else values[vendors]
        try:
            settings = cls.model_validate(
                {"home": home, "cwd": cwd, "environ": environ, "sources": sources, **tables}
                | {"providers": {name: _provider(name, declared.get(name), values) for name in names}}
                | {alias: values[alias] for alias in aliases if alias in values}
            )
        except ValidationError as error:
            raise ArenaError(f"{explain(error, 'setting', ())} Correct it in the environment or in {file}.") from None
        if settings.provider and settings.provider not in names:
            raise unknown("provider", settings.provider, names, f"Set AI_PROVIDER to one of {', '.join(names)}.")
        return settings

    @property
    def config_file(self) -> Path:
        return self.home / "config.toml"

    @property
    def secrets(self) -> set[str]:
        """What must never be stored or shown. A placeholder is an ordinary word, which code and tests may hold too."""
        keys = [self.token, self.tavily_api_key, self.langsmith_api_key, *(p.api_key for p in self.providers.values())]
        return {key for key in keys if key and len(key) >= 8 and not _PLACEHOLDER.fullmatch(key)}

    def scrub(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[key]")
        return text


_PLACEHOLDER = re.compile("[A-Za-z][a-z]{,14}|[A-Z]{,15}|lm-studio|not-needed")
_PROVIDER_FIELDS = ("base_url", "model", "api_key", "concurrency", "context_window", "tools", "api")


def _variable(provider: str, field: str) -> str:
    return f"{provider}_{field}".upper().replace("-", "_")


def _provider(name: str, declared: dict[str, Any] | None, values: Mapping[str, Any]) -> dict[str, Any]:
    given = (declared or {}) | {f: values[_variable(name, f)] for f in _PROVIDER_FIELDS if _variable(name, f) in values}
    defaults = {"base_url": BASE_URLS.get(name), "concurrency": 1 if name in LOCAL_PROVIDERS else 32}
    return defaults | given | {"name": name, "configured": bool(given), "keyed": bool(given.get("api_key"))}


def _read_environ(environ: Mapping[str, str], known: list[str]) -> dict[str, str]:
    """Other programs use names such as OPENAI_API for a key or a URL, so there only a single word is taken."""
    given = {name: environ[name].strip() for name in known if environ.get(name, "").strip()}
    return {name: value for name, value in given.items() if not name.endswith("_API") or value.isalpha()}


def _ollama_url(address: str) -> str:
    """Reads OLLAMA_HOST as Ollama's client does: `gpu-box`, `:8080`, `0.0.0.0:11434`, `https://example.com/ollama`."""
    scheme, _, rest = address.strip("\"' ").rpartition("://")
    host, slash, path = rest.partition("/")
    if host.count(":") > 1 and not host.startswith("["):
        host = f"[{host}]"
    if not scheme and not re.search(r":\d+$", host):
        host += ":11434"
    # A server that listens on every address is reached on loopback.
    host = re.sub(r"^(0\.0\.0\.0)?(?=:|$)", "127.0.0.1", host).replace("[::]", "[::1]")
    return f"{scheme or 'http'}://{host}{slash}{path}".rstrip("/").removesuffix("/v1") + "/v1"


def _read_config(file: Path) -> dict[str, Any]:
    try:
        return _lower_keys(tomllib.loads(decode(file.read_bytes())))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, tomllib.TOMLDecodeError) as error:
        advice = "Correct it, or move it away to use the defaults."
        raise ArenaError(f"Cannot read {file}: {cause_of(error)}. {advice}") from None


def _lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower().replace("-", "_"): value for key, value in table.items()}


def _table(config: dict[str, Any], name: str, file: Path) -> dict[str, dict[str, Any]]:
    table = config.pop(name, {})
    if not isinstance(table, dict) or not all(isinstance(entry, dict) for entry in table.values()):
        raise ArenaError(f"In {file}, each entry of {name} needs a table of its own, such as [{name}.example].")
    return {key.lower() if name == "agents" else key: _lower_keys(entry) for key, entry in table.items()}


def _config_name(key: str, known: list[str], file: Path) -> str:
    """In the file, the `ARENA_` of a name is optional and so is its case."""
    for name in (key.upper(), f"ARENA_{key.upper()}", f"AI_{key.upper()}"):
        if name in known:
            return name
    raise unknown("setting", key, map(str.lower, known), f"Correct it in {file}.")
