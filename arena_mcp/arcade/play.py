"""One round: prompt, infer, validate, and retry with the rule that was broken."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from arena_mcp.arcade.answers import GradedAnswer, grade
from arena_mcp.arcade.puzzle import Puzzle
from arena_mcp.domain.text import clip

Message = dict[str, Any]

ECHOED_CHARS = 2000


async def play_round(
    puzzle: Puzzle,
    complete: Callable[[dict[str, Any]], Awaitable[dict[str, Any]]],
    on_attempt: Callable[[GradedAnswer], None],
    *,
    attempts: int,
    vision: bool,
) -> None:
    """`complete` takes and gives OpenAI chat completions."""
    messages = [await asyncio.to_thread(opening, puzzle, vision)]
    for _ in range(attempts):
        reply = (await complete({"messages": list(messages)}))["choices"][0]["message"]
        said = reply.get("content") or ""
        attempt = await asyncio.to_thread(grade, puzzle, said, reply.get("reasoning_content") or "")
        on_attempt(attempt)
        if attempt.outcome == "correct":
            return
        messages += [{"role": "assistant", "content": clip(said, ECHOED_CHARS) or "…"}, retry(puzzle, attempt)]


def opening(puzzle: Puzzle, vision: bool) -> Message:
    text = f"{puzzle.rules}\n\n{'The puzzle is in the picture.' if vision else puzzle.text()}\n\n{_ask(puzzle)}"
    if not vision:
        return {"role": "user", "content": text}
    picture = {"type": "image_url", "image_url": {"url": puzzle.picture().data_url()}}
    return {"role": "user", "content": [{"type": "text", "text": text}, picture]}


def retry(puzzle: Puzzle, attempt: GradedAnswer) -> Message:
    verdict = "That is wrong." if attempt.outcome == "wrong" else "That could not be read."
    return {"role": "user", "content": f"{verdict} {attempt.message} Try again.\n\n{_ask(puzzle)}"}


def _ask(puzzle: Puzzle) -> str:
    return f'End your reply with JSON of this form, with each <…> filled in:\n{{"answer": {puzzle.form}}}'
