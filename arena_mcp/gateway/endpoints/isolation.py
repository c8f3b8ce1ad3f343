"""Removes what would let a provider reach the network or its stored data for an agent, which could look up the fix."""

import re
from dataclasses import dataclass, field
from typing import Any

from arena_mcp.gateway.model import Api, Json, image_url, mapping, objects

# The kinds of tool that an agent runs itself. A provider may run any other kind, including those that it adds later.
AGENT_TOOLS: dict[Api, str] = {
    "chat": r"function",
    "responses": r"function|custom|namespace|local_shell|apply_patch|computer|computer_use_preview",
    "messages": r"custom|(bash|text_editor|computer|computer_toolset|memory|wait)_\d+",
}
PROVIDER_FEATURES = (
    # They search, run code, or read what an account has stored.
    *("mcp_servers", "container", "web_search_options", "plugins", "conversation", "prompt", "thread", "resumption"),
    *("background", "background_options", "storage_routing"),
    # They choose another model or another price, which the lane's meter would not know about.
    *("models", "fallbacks", "fallback_credit_token", "billing_policy", "service_tier", "speed", "inference_geo"),
)
USUAL_VALUES = ("auto", "default", "standard", "standard_only")
REMOVED_CONTENT = "[A link to a file was removed.]"


@dataclass
class Isolation:
    """Filters one request."""

    api: Api
    removed: list[str] = field(default_factory=list)

    def apply(self, request: Json) -> Json:
        kept = {name: value for name, value in request.items() if name not in PROVIDER_FEATURES}
        self.removed += [name for name in PROVIDER_FEATURES if request.get(name) and request[name] not in USUAL_VALUES]
        kept = self._filter(kept)
        if "tools" in request and not kept["tools"]:
            del kept["tools"]
        choice = mapping(kept.get("tool_choice"))
        named = [tool.get("name", "") for tool in objects(request.get("tools")) if not self._is_agents(tool)]
        chose_removed = choice.get("name") in named or choice.get("type") in self.removed
        if self.removed and ("tools" not in kept or chose_removed):
            kept.pop("tool_choice", None)
        return kept

    def _filter(self, holder: Json) -> Json:
        """Tools and links can also be inside messages, tool results and namespaces."""
        filtered = dict(holder)
        if "tools" in holder:
            filtered["tools"] = self._tools(objects(holder["tools"]))
        if isinstance(holder.get("source"), dict):
            filtered["source"] = self._filter(holder["source"])
        for name in ("system", "messages", "input", "content", "output"):
            if isinstance(holder.get(name), list):
                filtered[name] = [self._part(part) if isinstance(part, dict) else part for part in holder[name]]
        return filtered

    def _tools(self, tools: list[Json]) -> list[Json]:
        kept = [self._filter(tool) for tool in tools if self._is_agents(tool)]
        gone = [str(tool.get("type")) for tool in tools if not self._is_agents(tool)]
        self.removed += gone
        # These refer to the provider's code execution and its search for deferred tools.
        unwanted = {"allowed_callers"} | ({"defer_loading"} if any("tool_search" in kind for kind in gone) else set())
        return [{name: value for name, value in tool.items() if name not in unwanted} for tool in kept]

    def _is_agents(self, tool: Json) -> bool:
        match kind := tool.get("type"):
            case None:
                return self.api != "responses"
            case "shell" if self.api == "responses":
                return mapping(tool.get("environment")).get("type") in (None, "local")
            case "tool_search" if self.api == "responses":
                return tool.get("execution") == "client"
        return bool(re.fullmatch(AGENT_TOOLS[self.api], str(kind)))

    def _part(self, part: Json) -> Json:
        text_type = "input_text" if self.api == "responses" else "text"
        added = mapping(part.get("tool")) if part.get("type") == "tool_addition" else {}
        if (
            added
            and added.get("type") != "tool_reference"
            and not self._tools([mapping(added.get("definition")) or added])
        ):
            return {"type": text_type, "text": "[A tool was removed.]"}
        if _is_link(part):
            self.removed.append("links to files")
            return {"type": text_type, "text": REMOVED_CONTENT}
        return self._filter(part)


def _is_link(part: Json) -> bool:
    """Whether a content part makes the provider fetch a URL or open a stored file."""
    holders: list[Any] = [part, part.get("source"), part.get("file")]
    urls = [
        image_url(part),
        *(mapping(h).get(name) for h in holders for name in ("file_url", "video_url", "audio_url")),
    ]
    urls.append(mapping(part.get("source")).get("url"))
    stored = any(mapping(holder).get("file_id") for holder in holders)
    return stored or any(url and not str(url).startswith("data:") for url in urls)
