"""What the gateway says of a cut."""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any


class CutDescription:
    def __init__(self, reply: dict[str, Any]) -> None:
        self.group: str = reply["group"]
        #: The tag on each table, for ``FOR VERSION AS OF``.
        self.name: str = reply["name"]
        #: When the source committed the last transaction that the cut holds, if that is known.
        self.source_time = parse_time(reply.get("source_time"))
        #: The time that ``lakegate cut create --at`` asked for.
        self.as_of = parse_time(reply.get("as_of"))
        self.complete: bool = reply["complete"]
        #: Why the cut is incomplete, or isn't the newest.
        self.warning: str | None = reply.get("warning")
        self.expires = parse_time(reply.get("expires_at"))
        #: Those of the cut's tables that the token may read.
        self.members: list[str] = reply["tables"]

    def __repr__(self) -> str:
        facts = [f"{self.name} of {self.group}", "complete" if self.complete else "NOT complete"]
        for label, moment in (("source time", self.source_time), ("as of", self.as_of), ("expires", self.expires)):
            if moment is not None:
                facts.append(f"{label} {moment:%Y-%m-%d %H:%M:%S} UTC")
        return f"<lakegate.Cut {', '.join(facts)}>"


def parse_time(text: str | None) -> datetime | None:
    """Read a time in UTC. Python 3.10 takes no Z, and only three or six decimals."""
    if text is None:
        return None
    seconds, _, fraction = text.removesuffix("Z").partition(".")
    return datetime.fromisoformat(f"{seconds}.{fraction:0<6.6}").replace(tzinfo=timezone.utc)
