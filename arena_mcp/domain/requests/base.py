"""How a request is parsed, and the kinds of argument that several share."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from arena_mcp.domain.errors import ArenaError, explain
from arena_mcp.domain.requests.checks import check_shape, check_text
from arena_mcp.domain.text import clip, printable

MAX_ENTRANTS = 16

RunKind = Literal["race", "audit", "arcade", "tournament", "import"]
MiningMode = Literal["issues", "history", "mutate", "as_is"]


def as_list(value: Any) -> Any:
    """Some clients send a list as its JSON text, and people write `a, b`."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            raise ValueError('write a list such as ["a", "b"], or the names with commas between them') from None
    return [part.strip() for part in value.split(",") if part.strip()]


def _as_choice(value: Any) -> Any:
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


def _as_day(value: str) -> str:
    try:
        return datetime.fromisoformat(value.strip()).date().isoformat()
    except ValueError:
        raise ValueError("write the day as YYYY-MM-DD, such as 2025-06-01") from None


Names = Annotated[list[str], BeforeValidator(as_list)]
Choice = BeforeValidator(_as_choice)
Since = Annotated[Annotated[str, AfterValidator(_as_day)] | None, Field(description="Only commits from this day on.")]
RunId = Annotated[str, Field(description="The run's id.")]
Cursor = Annotated[int, Field(ge=0, lt=2**31, description="The last next_cursor.")]
LaneNumber = Annotated[int | None, Field(ge=1, lt=2**31, description="Only this lane, counted from 1.")]
ModelName = Annotated[str | None, Field(description="`[provider:]name`. Default: as configured.")]
Entrants = Annotated[
    Names,
    Field(
        min_length=1,
        max_length=MAX_ENTRANTS,
        description="Each is `agent[+option=value][@model]`. Options: effort, agents_md (repo, none), planning, "
        "subagents. Built in: langgraph, deepagents, claude-code, codex, opencode, guest, oracle, noop.",
    ),
]
Seed = Annotated[int | None, Field(ge=0, lt=2**53, description="Makes the run repeatable.")]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)

    @classmethod
    def parse(cls, arguments: Mapping[str, Any]) -> Self:
        """Clients send null or an empty string for an argument they mean to leave out."""
        check_shape(arguments)
        given = {k: v for k, v in arguments.items() if v not in (None, "") or k not in cls.model_fields}
        try:
            request = cls.model_validate(given)
        except ValidationError as error:
            raise ArenaError(printable(clip(explain(error, "argument", cls.model_fields), 2000))) from None
        # Not validators, because a run that was stored before these limits must still open.
        for name, field in cls.model_fields.items():
            check_text(name, field, getattr(request, name))
        return request
