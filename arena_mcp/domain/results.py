"""What operations answer."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from arena_mcp.domain.blame import Cause, Failure
from arena_mcp.domain.event_data import Effort, Metrics, Options, RunState
from arena_mcp.domain.events import Event
from arena_mcp.domain.requests import RunKind
from arena_mcp.domain.verdicts import Flag, Judgement, PatchQuality, TestSummary, Verdict

Basis = Literal["solves_more", "as_good_and_cheaper", "cheaper_per_solve"]
CostUnit = Literal["usd", "tokens"]
ENDED: frozenset[RunState] = frozenset({"finished", "cancelled", "error"})
GUEST = "guest"
CONTROLS = frozenset({"oracle", "noop"})


class Result(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Page(Result):
    next_cursor: int | None = None
    """Null on the last page."""
    note: str | None = None
    """How to get what this page leaves out."""


def write_options(options: Options) -> str:
    return "+".join(f"{name}={str(value).lower()}" for name, value in sorted(options.items()))


class LaneEntrant(BaseModel):
    """Who takes a lane, and on which challenge."""

    lane: int
    agent: str
    model: str | None = None
    effort: Effort | None = None
    options: Options = {}
    challenge: str | None = None
    kept_from: str | None = None
    """For a lane that an extension kept, where it was played: `RUN/LANE`."""

    @property
    def configured_agent(self) -> str:
        """The agent with its options, as a user would write it."""
        parts = [self.agent, self.effort and f"effort={self.effort}", write_options(self.options)]
        return "+".join(filter(None, parts))

    @property
    def is_guest(self) -> bool:
        """The MCP client plays it. A user's own agent named `guest` has a model, and so is not one."""
        return self.agent == GUEST and self.model is None

    @property
    def is_control(self) -> bool:
        """Never ranked, recommended or a rival. A guest counts as one: Arena cannot meter it or limit what it sees."""
        return self.agent in CONTROLS or self.is_guest

    @property
    def entrant(self) -> str:
        return f"{self.configured_agent}@{self.model}" if self.model else self.configured_agent


class LaneStatus(LaneEntrant, Metrics):
    repeat: int = 1
    attempts: int = 1
    """Above 1 if the lane was interrupted. Its calls, tokens and cost cover all attempts."""
    phase: str = "queued"
    last_action: str = ""
    verdict: Verdict | None = None
    reason: str | None = None
    failure: Failure | None = None
    flags: list[Flag] = []
    tests_passed: int | None = None
    tests_total: int | None = None
    seconds: float = 0.0
    trace_url: str | None = None
    cause: Cause | None = None
    """Why it lost. Null unless it did."""
    files_changed: int | None = None
    lines_changed: int | None = None
    loaded: list[str] = []
    """The instruction files, skills and MCP servers whose text reached the model."""


class Progress(Result):
    what: str
    done: float
    total: float | None = None
    unit: str = ""
    seconds_left: float | None = None


class RunSummary(Result):
    run_id: str
    kind: RunKind
    state: RunState
    summary: str
    challenge: str | None = None
    label: str | None = None
    winner: int | None = None
    created_at: float


class Status(RunSummary, Page):
    error: str | None = None
    failure: Failure | None = None
    """What broke, if the error is not about the request."""
    isolation: str | None = None
    dashboard_url: str | None = None
    progress: Progress | None = None
    cost_usd: float | None = None
    """The run's total. Null if no model call had a price."""
    lanes: list[LaneStatus] = []


class Runs(Page):
    runs: list[RunSummary]


class Events(Result):
    events: list[Event]
    next_cursor: int
    done: bool
    """The run has ended, and nothing follows these events."""
    note: str | None = None
    lines: list[str] | None = Field(None, exclude_if=lambda lines: lines is None)
    """With `digest`, in place of the events."""


class LaneOutput(Result):
    lane: int
    output: str
    running: bool = False
    """The action has not ended or not begun, and `output` says how to go on."""
    ended: bool = False


class ChallengeSummary(Result):
    id: str
    title: str
    language: str
    kind: str
    runnable: bool
    missing: str | None = None
    """Why it cannot run here."""
    collection: str | None = None


class Challenges(Page):
    challenges: list[ChallengeSummary]


class LaneReport(LaneEntrant):
    verdict: Verdict | None = None
    reason: str | None = None
    flags: list[Flag] = []
    patch: str = ""
    """The patch that was judged, plus the tests that the entrant added."""
    left_out_patch: str = ""
    """The entrant's other changes, such as edits to existing tests. It applies on top of `patch`."""
    tests: TestSummary = TestSummary()
    cause: Cause | None = None
    files_changed: int | None = None
    lines_changed: int | None = None
    quality: PatchQuality | None = None
    loaded: list[str] = []
    warnings: list[str] = []

    @classmethod
    def of(cls, status: LaneStatus, patch: str, judgement: Judgement | None) -> "LaneReport":
        """A status has only the start of the judgement's reason and flags."""
        fields = dict(status) | dict(judgement or {}) | {"cause": status.cause, "patch": patch}
        return cls(**{name: value for name, value in fields.items() if name in cls.model_fields})


class Report(Page):
    """What every kind of report has. Each kind adds its own evidence."""

    model_config = ConfigDict(extra="allow")

    run_id: str
    kind: RunKind
    state: RunState
    summary: str
    lanes: list[LaneReport] = []


class Standing(Result):
    entrant: str
    solved: int
    scored: int
    unscored: int
    rate: float | None
    low: float
    high: float
    rating: float
    rating_low: float
    rating_high: float
    pass_at_k: dict[str, float] = {}
    tokens_per_solve: float | None = None
    cost_per_solve: float | None = None
    seconds_per_solve: float | None = None
    cost_per_lane: float | None = None
    tokens_per_lane: float | None = None
    unverified: int = 0
    control: bool = False
    """True for `oracle`, `noop` and `guest`, which get no place."""
    rated: bool = True
    """False without a scored lane, when the rating says nothing."""
    pass_all_k: dict[str, float] = {}
    cost_usd: float | None = None
    failures: dict[str, int] = {}
    """Lost lanes, by cause."""
    median_lines_changed: float | None = None


class Comparison(Result):
    a: str
    b: str
    wins: int
    losses: int
    ties: int = 0
    p_value: float
    better: str | None
    difference: float | None = None
    """The solve rate of `a` minus that of `b`, on the challenges that both played."""
    difference_low: float | None = None
    difference_high: float | None = None
    cost_ratio: float | None = None
    """The cost per solve of `a` over that of `b`."""
    cost_ratio_low: float | None = None
    cost_ratio_high: float | None = None
    cost_unit: CostUnit | None = None
    """What `cost_ratio` compares: tokens, where prices are missing."""


class Recommendation(Result):
    entrant: str | None
    basis: Basis | None
    summary: str


class Cell(Result):
    """One entrant's record on one challenge or game."""

    entrant: str
    challenge: str
    solved: int
    scored: int
    unscored: int
    unverified: int = 0
    lanes: list[int] = []
    """In a tournament's report, the lanes behind these figures."""


class Leaderboard(Page):
    summary: str
    standings: list[Standing]
    comparisons: list[Comparison] = []
    grid: list[Cell] = []


class Estimate(Result):
    lanes: int
    """Those still to play."""
    cost_low: float | None
    cost_high: float | None
    """In US dollars. Both are null if a model has no price."""
    basis: str
    """The past lanes or the assumptions behind the range."""
    summary: str
    models: list[str] = []
    """Every model that the tournament would use."""


class Problem(Result):
    problem: str
    fix: str


class ModelPrice(Result):
    """US dollars per million tokens."""

    input: float
    output: float
    cached: float


class ProviderCheck(Result):
    name: str
    base_url: str | None = None
    default: bool = False
    configured: bool = False
    reachable: bool | None = None
    """Null where it was not asked."""
    model: str | None = None
    models: list[str] = []
    tools: Literal["native", "prompted", "unknown"] = "unknown"
    window: int | None = None
    fix: str | None = None
    """What would make it usable."""
    api: Literal["chat", "responses", "messages"] | None = None
    trial: Literal["passed", "failed", "timed_out"] | None = None
    """How a short call to `model` went. Only the default provider is called."""
    prices: dict[str, ModelPrice] = {}
    """For `model` and each of `models` whose price is known."""


class AgentCheck(Result):
    name: str
    description: str
    uses_model: bool = True
    available: bool = True


class SandboxCheck(Result):
    name: str | None
    isolated: bool
    private_loopback: bool
    notes: list[str] = []
    trial: Literal["passed", "failed", "timed_out"] | None = None
    """How the default challenge's reference did in this sandbox."""


class Setup(Result):
    ok: bool
    summary: str
    providers: list[ProviderCheck]
    """Those that are set up or answering."""
    agents: list[AgentCheck]
    sandbox: SandboxCheck
    toolchains: dict[str, str | None]
    """Each program's version, or null where it is missing."""
    problems: list[Problem]
    note: str | None = None
    other_providers: list[str] = []
    config_file: str = ""
    config_file_exists: bool = False
    sources: dict[str, Literal["environment", "config.toml"]] = {}
    """Where each setting came from. Any other has its default."""


class Deleted(Result):
    summary: str
    erased: list[str]
    remains: list[str]


class Document(Result):
    text: str
    mime_type: str
    next_uri: str | None = None


class Export(Document):
    files: dict[str, str] = {}
    """Predictions only: the same lines, in one file per entrant and repeat."""


class CollectionFile(Result):
    text: str
    exported: int
    left_out: dict[str, str] = {}
    """Why each of these challenges cannot be rebuilt from a commit."""


class Completion(Result):
    model: str
    message: dict[str, Any]


class ManagerInfo(Result):
    version: str
    pid: int
    home: str
    dashboard_url: str | None
    """Opens the whole dashboard, token included: for the user's own terminal, never for a chat."""
