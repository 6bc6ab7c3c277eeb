"""How fresh each table is: the gateway's report of delays after T0."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from html import escape
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from lakegate import _display
from lakegate._query import Column

if TYPE_CHECKING:
    import pandas as pd

Sample = Literal["latest", "p50", "p95", "p99"]

_SCHEMA = pa.schema(
    [
        ("table", pa.string()),
        ("state", pa.string()),
        ("late", pa.bool_()),
        *((name, pa.float64()) for name in ("track_a", "bronze", "silver", "history", "export", "sla")),
        ("lane", pa.string()),
        ("lane_job", pa.float64()),
        ("reason", pa.string()),
    ]
)


@dataclass(frozen=True)
class LayerLag:
    """One layer of a table, in seconds. ``source``, ``queue`` and ``work`` add up to ``delay``, where known."""

    delay: float | None
    source: float | None
    queue: float | None
    work: float | None
    late: bool
    #: ``snapshot``, ``file`` or ``rebuild`` if the last commit was a load, whose age makes no table late.
    load: str | None
    #: The age of the oldest change that the layer lacks, and their number.
    backlog: float
    backlog_records: int | None
    #: The wall time of the layer's run.
    job: float | None


@dataclass(frozen=True)
class Doubt:
    """One reason for which a table may differ from its source."""

    #: ``snapshot``, ``column``, ``gap``, ``placeholder``, ``quarantine``, ``position`` or ``edit``.
    cause: str
    #: What happened. Only an operator's token gets it.
    detail: str
    remedy: str


@dataclass(frozen=True)
class SchemaChange:
    """One change to a table's columns. ``seq`` is the first event after it."""

    column: str
    what: str
    at: datetime
    seq: int


@dataclass(frozen=True)
class TableLag:
    """One table's delays after T0, in seconds. A layer that has had no change has ``None``."""

    table: str
    #: The last that holds of ``ok``, ``unknown``, ``starting``, ``loading``, ``unconfirmed``, ``retrying``
    #: and ``stopped``.
    state: str
    late: bool
    reason: str | None
    track_a: float | None
    bronze: float | None
    silver: float | None
    history: float | None
    export: float | None
    sla: float | None
    lane: str | None
    #: The wall time of a round of the lane. It is no delay after T0.
    lane_job: float | None
    problems: tuple[str, ...]
    layers: Mapping[str, LayerLag]
    #: Its first snapshot is under way, so it lacks rows.
    loading: bool
    #: Why it may differ from its source. It is empty if there is no doubt.
    unconfirmed: tuple[Doubt, ...]
    #: The latest, oldest first. Only an operator's token gets them.
    schema_changes: tuple[SchemaChange, ...]


class Lag:
    """Made by ``Connection.lag``. Iterate over it for its tables, or index it by a table's name."""

    def __init__(self, document: dict[str, Any]) -> None:
        self.raw = document
        self.tables = [_table(row) for row in document["tables"]]
        self.sample: str = document["sample"]
        self.bridge_running: bool = document["bridge_running"]
        self.breaches: list[str] = document["breaches"]
        self.notes: list[str] = document["notes"]

    @property
    def late(self) -> list[TableLag]:
        """The tables that are late."""
        return [table for table in self.tables if table.late]

    @property
    def unconfirmed(self) -> list[TableLag]:
        """The tables that may differ from their source."""
        return [table for table in self.tables if table.unconfirmed]

    @property
    def loading(self) -> list[TableLag]:
        """The tables whose first snapshot is under way."""
        return [table for table in self.tables if table.loading]

    def to_arrow(self) -> pa.Table:
        """Return a row for each table."""
        return pa.table({name: [getattr(t, name) for t in self.tables] for name in _SCHEMA.names}, schema=_SCHEMA)

    def to_pandas(self) -> pd.DataFrame:
        """Return a row for each table."""
        frame: pd.DataFrame = self.to_arrow().to_pandas()
        return frame

    def __iter__(self) -> Iterator[TableLag]:
        return iter(self.tables)

    def __len__(self) -> int:
        return len(self.tables)

    def __contains__(self, name: str) -> bool:
        return any(table.table.lower() == name.lower() for table in self.tables)

    def __getitem__(self, name: str) -> TableLag:
        for table in self.tables:
            if table.table.lower() == name.lower():
                return table
        raise KeyError(name)

    def __repr__(self) -> str:
        return "\n".join([_display.as_text(*self._shown()), *self.breaches, *self.notes])

    def _repr_html_(self) -> str:
        remarks = "".join(f"<p>{escape(line)}</p>" for line in [*self.breaches, *self.notes])
        return _display.as_html(*self._shown()) + remarks

    def _shown(self) -> tuple[list[Column], pa.Table, str]:
        rows = self.to_arrow().drop(["reason"])
        columns = [Column(f.name, "seconds" if f.type == pa.float64() else "", None) for f in rows.schema]
        return columns, rows, f"delay after T0, {self.sample}; {len(self.late)} of {len(self)} late"


def _table(row: dict[str, Any]) -> TableLag:
    return TableLag(
        table=row["table"],
        state=row["state"],
        late=row["late"],
        reason=row.get("reason"),
        track_a=row["track_a_after_t0_seconds"],
        bronze=row["bronze_after_t0_seconds"],
        silver=row["silver_after_t0_seconds"],
        history=row["history_after_t0_seconds"],
        export=row["export_after_t0_seconds"],
        sla=row["sla_seconds"],
        lane=row["lane"] or None,
        lane_job=row["lane_job_seconds"],
        problems=tuple(f"{problem['layer']}: {problem['message']}" for problem in row["problems"]),
        layers={name: _layer(stage) for name, stage in row["layers"].items()},
        loading=row.get("loading", False),
        unconfirmed=tuple(Doubt(d["cause"], d["detail"], d["remedy"]) for d in row.get("unconfirmed", ())),
        schema_changes=tuple(_schema_change(change) for change in row.get("schema_changes", ())),
    )


def _schema_change(change: dict[str, Any]) -> SchemaChange:
    at = pa.scalar(change["at"]).cast(pa.timestamp("ns", "UTC")).cast(pa.timestamp("us", "UTC"), safe=False)
    return SchemaChange(change["column"], change["what"], at.as_py(), change["seq"])


def _layer(stage: dict[str, Any]) -> LayerLag:
    return LayerLag(
        delay=stage["after_t0_seconds"],
        source=stage["source_seconds"],
        queue=stage["queue_seconds"],
        work=stage["work_seconds"],
        late=stage["late"],
        load=stage.get("load"),
        backlog=stage["backlog_seconds"],
        backlog_records=stage["backlog_records"],
        job=stage["job_seconds"],
    )
