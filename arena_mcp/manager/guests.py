"""`play_lane`: finds the guest's lane, waits until it is ready, and passes the action to it."""

from arena_mcp.domain.clock import awake_time
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.requests import MAX_WAIT_SECONDS, PlayLane
from arena_mcp.domain.results import LaneOutput, LaneStatus
from arena_mcp.reports.status import find_lane, find_run
from arena_mcp.runs.guest import PLAYING, Guest
from arena_mcp.store import Store


async def play_lane(store: Store, worker: str, request: PlayLane) -> LaneOutput:
    deadline = awake_time() + MAX_WAIT_SECONDS
    row = await find_run(store, request.run_id)
    lanes = [await find_lane(store, row, request.lane)] if request.lane else await store.lanes(row.id)
    guests = [lane for lane in lanes if lane.is_guest]
    if not guests:
        where = f"Lane {request.lane} of {row.id} is not a guest's" if request.lane else f"{row.id} has no guest"
        raise ArenaError(f'{where}. To take part, start a race with "guest" among its agents.')
    if row.origin != worker and not row.ended:
        raise ArenaError(f"{row.id} was started on another machine, and its guest can play only from there.")
    number = next((lane for lane in guests if not lane.verdict), guests[-1]).lane

    def time_left() -> float:
        return max(deadline - awake_time(), 0)

    async def judged() -> LaneStatus | None:
        lane = await find_lane(store, row, number)
        return lane if lane.verdict else None

    async def ready() -> Guest | LaneStatus | None:
        return PLAYING.get((row.id, number)) or await judged()

    found = await store.signals.until(row.id, ready, time_left(), only_milestones=False)
    if found is None:
        message = "The lane is being prepared or judged, so nothing was done. Make the same call again."
        return LaneOutput(lane=number, output=message, running=True)
    if isinstance(found, Guest) and (output := await found.act(request, time_left())):
        return output
    if lane := await store.signals.until(row.id, judged, time_left()):
        return LaneOutput(lane=number, output=f"The lane has ended: {lane.verdict}. {lane.reason}", ended=True)
    return LaneOutput(lane=number, output="The patch is being judged. race_status has the verdict.", ended=True)
