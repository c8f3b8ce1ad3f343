"""What an arcade game's report adds."""

from pydantic import BaseModel


class ArcadeScore(BaseModel):
    """One lane's row in the report. `wrong` and `unreadable` count attempts."""

    lane: int
    model: str | None
    solved: int
    played: int
    first_try: int
    wrong: int
    unreadable: int
    broken_rules: dict[str, int]


def round_id(number: int) -> str:
    """How a verdict names a round that was lost."""
    return f"round {number}"
