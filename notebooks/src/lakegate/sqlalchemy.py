"""A SQLAlchemy 2 dialect over the DB-API: ``create_engine("lakegate://HOST:PORT/CATALOG/SCHEMA")``."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable
from typing import Any

from sqlalchemy import cast, exc, types
from sqlalchemy.engine import URL, Connection, default, reflection
from sqlalchemy.engine.interfaces import ReflectedColumn, ReflectedPrimaryKeyConstraint
from sqlalchemy.sql import compiler

import lakegate.dbapi as dbapi
from lakegate._errors import QueryError
from lakegate._statement import quote_name

_URL_OPTIONS: dict[str, Callable[[str], Any]] = {
    "ca": str,
    "proxy": str,
    "time_zone": str,
    "routing_group": str,
    "parallel": int,
    "timeout": float,
    "retry_for": float,
}

_TYPES: dict[str, Callable[..., types.TypeEngine[Any]]] = {
    "boolean": types.BOOLEAN,
    "tinyint": types.SMALLINT,
    "smallint": types.SMALLINT,
    "integer": types.INTEGER,
    "bigint": types.BIGINT,
    "real": types.REAL,
    "double": types.DOUBLE,
    "decimal": types.DECIMAL,
    "varchar": types.VARCHAR,
    "char": types.CHAR,
    "varbinary": types.VARBINARY,
    "date": types.DATE,
    "uuid": lambda: types.Uuid(as_uuid=False),
}


class _Uuid(types.Uuid[Any]):
    """Trino compares a uuid with no text, and the gateway returns one as text."""

    def bind_processor(self, dialect: Any) -> Callable[[Any], Any]:
        return lambda value: None if value is None else uuid.UUID(str(value))

    def result_processor(self, dialect: Any, coltype: object) -> Callable[[Any], Any]:
        return lambda value: uuid.UUID(str(value)) if self.as_uuid and value is not None else value


class _Compiler(compiler.SQLCompiler):
    def limit_clause(self, select: Any, **kw: Any) -> str:
        """Trino wants OFFSET first."""
        clauses = {"OFFSET": select._offset_clause, "LIMIT": select._limit_clause}
        return "".join(f"\n{word} {self.process(n, **kw)}" for word, n in clauses.items() if n is not None)

    def visit_empty_set_expr(self, element_types: Any, **kw: Any) -> str:
        return f"SELECT {', '.join('NULL' for _ in element_types)} WHERE false"

    def visit_truediv_binary(self, binary: Any, operator: Any, **kw: Any) -> str:
        """SQLAlchemy would cast the divisor to DECIMAL, which has no fraction in Trino: 7 / 2 would be 4."""
        fractional = any(isinstance(side.type, types.Numeric | types.Float) for side in (binary.left, binary.right))
        divisor = binary.right if fractional else cast(binary.right, types.DOUBLE)
        return f"{self.process(binary.left, **kw)} / {self.process(divisor, **kw)}"

    def visit_char_length_func(self, function: Any, **kw: Any) -> str:
        return f"length{self.function_argspec(function, **kw)}"


class _TypeCompiler(compiler.GenericTypeCompiler):
    def visit_FLOAT(self, type_: Any, **kw: Any) -> str:
        return "DOUBLE"

    def visit_NUMERIC(self, type_: Any, **kw: Any) -> str:
        return self.visit_DECIMAL(type_, **kw)

    def visit_TEXT(self, type_: Any, **kw: Any) -> str:
        return "VARCHAR"

    def visit_BLOB(self, type_: Any, **kw: Any) -> str:
        return "VARBINARY"

    def visit_TIMESTAMP(self, type_: Any, **kw: Any) -> str:
        return "TIMESTAMP(6) WITH TIME ZONE" if type_.timezone else "TIMESTAMP(6)"

    def visit_DATETIME(self, type_: Any, **kw: Any) -> str:
        return self.visit_TIMESTAMP(type_, **kw)

    def visit_TIME(self, type_: Any, **kw: Any) -> str:
        return "TIME(6) WITH TIME ZONE" if type_.timezone else "TIME(6)"


class _Preparer(compiler.IdentifierPreparer):
    def _requires_quotes(self, value: str) -> bool:
        """Trino ignores the case of quoted names too, so quoting all of them spares a list of its reserved words."""
        return True

    def quote_schema(self, schema: str) -> str:
        return ".".join(map(self.quote, schema.split(".", 1)))


class Dialect(default.DefaultDialect):
    """A schema may be given as ``catalog.schema``. Trino has no keys or indexes to reflect."""

    name = "lakegate"
    driver = "pages"
    default_paramstyle = "qmark"
    statement_compiler = _Compiler
    type_compiler_cls = _TypeCompiler
    preparer = _Preparer
    colspecs = {types.Uuid: _Uuid}  # noqa: RUF012
    supports_statement_cache = True
    supports_native_boolean = True
    supports_native_decimal = True
    supports_native_uuid = True
    supports_multivalues_insert = True
    supports_empty_insert = False
    postfetch_lastrowid = False
    returns_native_bytes = True

    @classmethod
    def import_dbapi(cls) -> Any:
        return dbapi

    def create_connect_args(self, url: URL) -> tuple[list[Any], dict[str, Any]]:
        options = {name: values[-1] for name, values in url.normalized_query.items()}
        scheme = {"true": "https", "false": "http"}.get(options.pop("tls", "true").lower())
        if scheme is None or not options.keys() <= _URL_OPTIONS.keys():
            raise ValueError(f"the URL takes tls=false, {', '.join(_URL_OPTIONS)}; pass the rest in connect_args")
        settings = {name: _URL_OPTIONS[name](value) for name, value in options.items()}
        catalog, _, schema = (url.database or "").partition("/")
        address = url.host and URL.create(scheme, host=url.host, port=url.port).render_as_string()
        given = {"url": address, "token": url.password, "catalog": catalog, "schema": schema}
        return [], {**settings, **{name: value for name, value in given.items() if value}}

    def do_rollback(self, dbapi_connection: Any) -> None:
        """Each statement commits on its own, and the pool calls this whenever it takes a connection back."""

    def _get_default_schema_name(self, connection: Connection) -> Any:
        return connection.exec_driver_sql("SELECT current_schema").scalar()

    @reflection.cache
    def get_schema_names(self, connection: Connection, **kw: Any) -> list[str]:
        return list(connection.exec_driver_sql("SHOW SCHEMAS").scalars())

    @reflection.cache
    def get_table_names(self, connection: Connection, schema: str | None = None, **kw: Any) -> list[str]:
        return self._names(connection, schema, "table_type", "BASE TABLE")

    @reflection.cache
    def get_view_names(self, connection: Connection, schema: str | None = None, **kw: Any) -> list[str]:
        return self._names(connection, schema, "table_type", "VIEW")

    @reflection.cache
    def has_table(self, connection: Connection, table_name: str, schema: str | None = None, **kw: Any) -> bool:
        """pandas asks this of every statement, to see whether it is a table's name."""
        if not (schema or self.default_schema_name) or re.match(r"\s*(select|with)\s", table_name, re.IGNORECASE):
            return False
        return bool(self._names(connection, schema, "table_name", table_name.lower()))

    @reflection.cache
    def get_columns(
        self, connection: Connection, table_name: str, schema: str | None = None, **kw: Any
    ) -> list[ReflectedColumn]:
        name = ".".join(map(quote_name, [*self._place(schema), table_name]))
        try:
            rows = connection.exec_driver_sql(f"SHOW COLUMNS FROM {name}").all()
        except exc.DBAPIError as error:
            if isinstance(error.orig, QueryError) and error.orig.name.endswith("_NOT_FOUND"):
                raise exc.NoSuchTableError(table_name) from error
            raise
        return [
            {"name": column, "type": _type(kind), "nullable": True, "default": None, "comment": comment or None}
            for column, kind, _, comment in rows
        ]

    def get_pk_constraint(self, *_: Any, **kw: Any) -> ReflectedPrimaryKeyConstraint:
        return {"name": None, "constrained_columns": []}

    def get_foreign_keys(self, *_: Any, **kw: Any) -> list[Any]:
        return []

    def get_indexes(self, *_: Any, **kw: Any) -> list[Any]:
        return []

    def _place(self, schema: str | None) -> list[str]:
        if not (chosen := schema or self.default_schema_name):
            raise ValueError("name a schema: end the URL with /CATALOG/SCHEMA, or pass schema='catalog.schema'")
        return chosen.lower().split(".", 1)

    def _names(self, connection: Connection, schema: str | None, column: str, value: str) -> list[str]:
        *catalog, schema = self._place(schema)
        tables = ".".join(map(quote_name, [*catalog, "information_schema", "tables"]))
        query = f"SELECT table_name FROM {tables} WHERE table_schema = ? AND {column} = ? ORDER BY 1"
        return list(connection.exec_driver_sql(query, (schema, value)).scalars())


def _type(trino: str) -> types.TypeEngine[Any]:
    """Values of a type that SQLAlchemy lacks, such as an array or a row, pass as the DB-API gives them."""
    name = re.split(r"[( ]", trino)[0]
    if name in ("timestamp", "time"):
        return (types.TIMESTAMP if name == "timestamp" else types.TIME)(timezone=trino.endswith("with time zone"))
    if name not in _TYPES:
        return types.NullType()
    return _TYPES[name](*map(int, re.findall(r"\d+", trino)))
