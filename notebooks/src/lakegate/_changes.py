"""The result of ``Connection.changes``."""

from __future__ import annotations

from lakegate._feed import Position
from lakegate._result import Result
from lakegate._run import Run


class Changes(Result):
    """A table's changes. Store ``position`` in the same transaction as what you make of the rows."""

    def __init__(self, run: Run, end: Position) -> None:
        super().__init__(run)
        #: Where these changes end: the next call's ``since``.
        self.position = end.name
        #: Until when the gateway keeps ``position``.
        self.expires = end.expires
