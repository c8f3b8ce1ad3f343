"""A caller that holds one finished run, for runs too large or too unusual to run for real."""

from arena_mcp.domain.events import Event
from arena_mcp.domain.results import Report, Status
from arena_mcp.domain.verdicts import Judgement

RUN_ID = "recorded"


class Recording:
    def __init__(self, kind, text="recorded", **report):
        about = {"run_id": RUN_ID, "kind": kind, "state": "finished", "summary": text}
        self.status = Status(**about, challenge=text, label=text, created_at=1e9).model_dump(mode="json")
        self.report = Report(**about, **report).model_dump(mode="json")
        self.events = []

    def add(self, type, message="", **fields):
        seq = len(self.events) + 1
        event = Event(seq=seq, at=1e9 + seq / 100, type=type, message=message, **fields)
        self.events.append(event.model_dump(mode="json", exclude_none=True))

    def start_lane(self, lane, agent, model=None, challenge="add", repeat=1):
        self.add(
            "lane_added", lane=lane, data={"agent": agent, "model": model, "challenge": challenge, "repeat": repeat}
        )
        self.add("lane_started", lane=lane, data={"attempt": 1})

    def add_verdict(self, lane, verdict, reason="As recorded.", **fields):
        self.add("verdict", reason, lane=lane, data=Judgement(verdict=verdict, reason=reason, **fields).model_dump())

    def finish(self):
        self.add("run_state", self.status["summary"], data={"state": "finished"})
        return self

    async def call(self, operation, arguments=None, *, page_bytes=None):
        if operation != "get_events":
            return {"race_status": self.status, "get_report": self.report}[operation]
        types, lane = arguments.get("types") or "all", int(arguments.get("lane") or 0)
        found, cursor = [], int(arguments.get("cursor", 0))
        while cursor < len(self.events) and len(found) < arguments.get("limit", 200):
            event = self.events[cursor]
            cursor += 1
            if ("all" in types or event["type"] in types) and lane in (0, event.get("lane")):
                found.append(event)
        return {"events": found, "next_cursor": cursor, "done": cursor == len(self.events)}


def long_race(events):
    race = Recording("race")
    race.add("run_state", data={"state": "running"})
    race.start_lane(1, "langgraph")
    race.start_lane(2, "deepagents")
    while len(race.events) < events - 3:
        number = len(race.events)
        lane, step = number // 5 % 2 + 1, number % 5
        if step < 3:
            race.add("llm_chunk", f"word {number} ", lane=lane, data={"channel": "text"})
        elif step == 3:
            race.add("llm_end", f"reply {number}", lane=lane, duration_ms=30)
        else:
            race.add("command", f"output {number}\n" * 3, lane=lane, command=f"echo {number}", duration_ms=8)
    race.add_verdict(1, "solved")
    race.add_verdict(2, "failed")
    return race.finish()


def large_tournament(challenges, entrants, repeats):
    tournament = Recording("tournament", standings=[], comparisons=[])
    lanes = [(c, e, r) for r in range(repeats) for c in range(challenges) for e in range(entrants)]
    for lane, (challenge, entrant, repeat) in enumerate(lanes, 1):
        tournament.start_lane(lane, f"agent-{entrant}", challenge=f"bug-{challenge}", repeat=repeat + 1)
        tournament.add("command", f"output of lane {lane}", lane=lane, command="make", duration_ms=8)
        tournament.add_verdict(lane, "solved" if lane % 3 else "failed")
    return tournament.finish()
