"""Settings that point Claude Code, Codex and opencode at the lane's model, with their web tools off.

Each is told the model's real name, because it chooses its prompts, tools, thinking and caching by that name.
"""

import json
import secrets
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from arena_mcp.domain.event_data import Effort
from arena_mcp.settings import AgentConfig

if TYPE_CHECKING:
    from arena_mcp.gateway.model import Api

DEFAULT_WINDOW = 128_000
_KEY = "placeholder"
_MAX_OUTPUT_TOKENS = 32_000
_OPENCODE_PROVIDERS = {
    "messages": ("anthropic", "@ai-sdk/anthropic"),
    "responses": ("openai", "@ai-sdk/openai"),
    "chat": ("arena", "@ai-sdk/openai-compatible"),
}
"""The provider's name and library for each API. Under a vendor's name, opencode knows what that vendor's models do."""


@dataclass(frozen=True)
class LaneModel:
    name: str
    api: "Api"
    window: int | None
    effort: Effort | None


def claude_code(model: LaneModel, options: AgentConfig) -> AgentConfig:
    env = {
        "ANTHROPIC_BASE_URL": "{gateway}",
        "ANTHROPIC_API_KEY": _KEY,
        "ANTHROPIC_MODEL": model.name,
        # Subagents would otherwise write their requests for another model than the one that receives them.
        **{f"ANTHROPIC_DEFAULT_{family}_MODEL": model.name for family in ("HAIKU", "SONNET", "OPUS", "FABLE")},
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        # After its final reply, it would pay for one more call to guess the user's next prompt.
        "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
    }
    if model.api != "messages" or "claude" not in model.name:
        env["ENABLE_TOOL_SEARCH"] = "false"  # Only Anthropic's servers can load a tool on demand.
    if model.window:
        # The first applies only to models that it does not know. The second lowers the window of those that it does.
        env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = env["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] = str(model.window)
    if model.effort == "none":
        env["MAX_THINKING_TOKENS"] = "0"
    elif model.effort:
        env["CLAUDE_CODE_EFFORT_LEVEL"] = model.effort
    denied = ["WebFetch", "WebSearch"]
    if options.planning:
        env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    elif options.planning is False:
        denied += ["EnterPlanMode", "ExitPlanMode", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"]
    if not options.subagents:
        denied += ["Agent", "Workflow"]
    # In its auto mode, it would spend the lane's model calls on checking commands.
    permissions = {"defaultMode": "default", "deny": denied}
    return AgentConfig(env=env, files={".claude/settings.json": json.dumps({"permissions": permissions})})


def codex(model: LaneModel, options: AgentConfig) -> AgentConfig:
    import tomlkit

    config: dict[str, Any] = {
        "model": model.name,
        "model_provider": "arena",
        "web_search": "disabled",
        "check_for_update_on_startup": False,
        # A login shell would reorder PATH, and with it the challenge's toolchains.
        "allow_login_shell": False,
        # By default it cuts AGENTS.md off at 32 KiB, and other entrants get all of it.
        "project_doc_max_bytes": 2**21,
        "analytics": {"enabled": False},
        "features": {"apps": False, "plugins": False, "image_generation": False},
        "model_providers": {
            "arena": {"name": "arena", "base_url": "{gateway}/v1", "env_key": "ARENA_KEY", "wire_api": "responses"}
        },
    }
    if model.window:
        config["model_context_window"] = model.window
    if model.effort:
        config["model_reasoning_effort"] = model.effort
    if options.planning:
        config["tools"] = {"update_plan": {"enabled": True}}
    if not options.subagents:
        config["agents"] = {"enabled": False}
    # Its own sandbox is off, because it already runs in the lane's.
    env = {"ARENA_KEY": _KEY, "INITIAL_AGENT_MODE": "agent-full-access"}
    return AgentConfig(env=env, files={".codex/config.toml": tomlkit.dumps(config)})


def opencode(model: LaneModel, options: AgentConfig) -> AgentConfig:
    provider, library = _OPENCODE_PROVIDERS[model.api]
    window = model.window or (DEFAULT_WINDOW if model.api == "chat" else None)
    limit = {"limit": {"context": window, "output": min(window // 4, _MAX_OUTPUT_TOKENS)}} if window else {}
    chosen = f"{provider}/{model.name}"
    denied = ["webfetch", "websearch", "codesearch"]
    denied += [tool for tool, wanted in (("todowrite", options.planning), ("task", options.subagents)) if not wanted]
    config = {
        "model": chosen,
        "small_model": chosen,
        "enabled_providers": [provider],
        "provider": {
            provider: {
                "npm": library,
                "options": {"baseURL": "{gateway}/v1", "apiKey": _KEY},
                "models": {model.name: limit},
            }
        },
        "agent": {
            "build": {"model": chosen},
            "title": {"disable": True},
        },
        "permission": dict.fromkeys(denied, "deny"),
        "snapshot": False,
        "share": "disabled",
    }
    downloads = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    # Unlike a file in its home folder, this variable takes precedence over the repository's own opencode.json.
    env = {"OPENCODE_CONFIG_CONTENT": json.dumps(config)} | {f"OPENCODE_DISABLE_{name}": "1" for name in downloads}
    # It runs a server for its own use, which some sandboxes put on this machine's loopback.
    env["OPENCODE_SERVER_PASSWORD"] = secrets.token_hex(16)
    # It downloads its plugin library at every start, unless that seems to be installed.
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    files = {".config/opencode/package-lock.json": json.dumps(lock), ".config/opencode/node_modules/.keep": ""}
    return AgentConfig(env=env, files=files)
