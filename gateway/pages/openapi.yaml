openapi: 3.0.3
info:
  title: lakegate paged API
  version: "1"
  description: |
    Runs a statement on Trino, keeps its result in the gateway's spool, and serves it as immutable pages.

    1. `POST /api/v1/queries` with an `Idempotency-Key`. A small result is whole in the reply.
    2. Until `state` is `finished` and all `page_count` pages have been listed, repeat
       `GET /api/v1/queries/{id}?from=<pages listed so far>&wait=<seconds>`.
    3. Fetch each listed page that has no `data`, in any order, and compare its SHA-256.
    4. `DELETE` the query to free its share of the spool.

    Pages are listed while the query runs. They are a whole result only once `state` is `finished`.

    A client that keeps its results says so with `Lakegate-Base`. When it repeats a query, Trino runs it again, and a page may
    then have a `difference`: a smaller form of the same rows in the same order. Check the rows made from it against the page's
    `checksum` before you use them. On any trouble fetch the page itself, which is always there.

    Every request is safe to repeat (the POST if it has an `Idempotency-Key`). Repeat it after a broken
    connection, and after 429, 502, 503 or 504, honouring `Retry-After`. Any other refusal is final.
    Clients must ignore fields that they don't know. docs/reference/gateway-types.md maps Trino's types to each format.
security:
  - bearer: []
paths:
  /api/v1/queries:
    post:
      operationId: submitQuery
      summary: Start a query, and wait for its first page or its end
      parameters:
        - $ref: "#/components/parameters/Wait"
        - name: Idempotency-Key
          in: header
          description: |
            A repeat by the same user with the same key returns the same query, until that is deleted or expires.
            The same key with another body is refused with 409.
          schema: { type: string, maxLength: 200 }
        - name: Lakegate-Base
          in: header
          description: |
            The id of an earlier query that was `kept` and whose rows the client holds, or `none` to have only this one kept.
            A base that is unknown, is another user's, or has other columns or another format is no error: the reply has no `base`.
            A base outlives its query. It is forgotten once a result that was made from it has itself served as a base.
            Where the statement leaves the order of rows open, they may come in the base's order. Not for `csv`.
          schema: { type: string }
        - name: X-Trino-Routing-Group
          in: header
          description: The routing group to run in. Ignored if the token names a group.
          schema: { type: string }
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Submission" }
      responses:
        "200": { $ref: "#/components/responses/Query" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/queries/{id}:
    parameters:
      - $ref: "#/components/parameters/ID"
    get:
      operationId: getQuery
      summary: Report a query's state and list its pages
      description: Returns as soon as page `from` exists or the query has ended, and at the latest after `wait`.
      parameters:
        - $ref: "#/components/parameters/Wait"
        - name: from
          in: query
          description: The first page to list.
          schema: { type: integer, minimum: 0, default: 0 }
      responses:
        "200": { $ref: "#/components/responses/Query" }
        default: { $ref: "#/components/responses/Refusal" }
    delete:
      operationId: deleteQuery
      summary: Cancel a query if it still runs, and delete its result
      responses:
        "204": { description: The query is gone. A repeat gets 404. }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/queries/{id}/pages/{n}:
    parameters:
      - $ref: "#/components/parameters/ID"
      - { name: n, in: path, required: true, schema: { type: integer, minimum: 0 } }
    get:
      operationId: getPage
      summary: Fetch one page, or the rest of it
      description: |
        A page never changes. Its ETag is its `sha256` in quotes. Resume with `Range: bytes=N-`.
        JSON and CSV pages are gzipped in transit for a request that accepts that and has no `Range`;
        sizes, checksums and ranges always refer to the plain bytes. A failed query's pages are gone (410).
      parameters:
        - { name: Range, in: header, schema: { type: string } }
        - { name: If-Range, in: header, schema: { type: string } }
        - { name: If-None-Match, in: header, schema: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/Page" }
        "206": { $ref: "#/components/responses/Page" }
        "304": { description: The caller has this page. }
        "416": { description: The range lies beyond the page. }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/queries/{id}/pages/{n}/difference:
    parameters:
      - $ref: "#/components/parameters/ID"
      - { name: n, in: path, required: true, schema: { type: integer, minimum: 0 } }
    get:
      operationId: getPageDifference
      summary: Fetch a page as its difference from the base
      description: |
        It is resumed like a page. After 404 or 410, fetch the page. It is one zstd frame, which holds, all little-endian:

        1. `n`, a uint32.
        2. The int32 arrays `fresh[n]`, `skip[n]` and `length[n]`: first the lowest byte of all these numbers, then the second, and so on.
        3. A page of the new rows in the query's format, or nothing.

        Begin with `end` = 0. For each `i`, take the next `fresh[i]` new rows, then `length[i]` rows of the base from `end + skip[i]`
        on, and set `end` to the row after those. Then take the remaining new rows. The base's rows count from 0 through all its pages.
      parameters:
        - { name: Range, in: header, schema: { type: string } }
      responses:
        "200": { $ref: "#/components/responses/Difference" }
        "206": { $ref: "#/components/responses/Difference" }
        "416": { description: The range lies beyond the difference. }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/cuts:
    post:
      operationId: pinCut
      summary: Pin a group's latest complete cut, or describe a named one
      description: |
        Give the reply's `group` and `name` as a query's `cut`. A group of which the caller may read no table is 404,
        as is one without a complete cut. A cut that has expired is 410.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [group]
              additionalProperties: false
              properties:
                group: { type: string }
                name: { type: string, description: A cut that exists. Without it the latest is pinned. }
                keep_seconds: { type: number, minimum: 1, maximum: 86400, default: 14400, description: How long a new pin lasts at least. }
      responses:
        "200":
          description: The cut.
          content:
            application/json:
              schema:
                type: object
                required: [group, name, complete, tables]
                properties:
                  group: { type: string }
                  name: { type: string, description: The tag on each table. }
                  source_time: { type: string, format: date-time, description: The last source commit that it holds. }
                  as_of: { type: string, format: date-time, description: The time that a named cut was made for. }
                  complete: { type: boolean }
                  warning: { type: string, description: "Why it is incomplete, or isn't the newest. Only an operator gets the cause." }
                  expires_at: { type: string, format: date-time }
                  tables: { type: array, items: { type: string }, description: Those of its tables that the caller may see. }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/tables/{table}:
    get:
      operationId: resolveTable
      summary: The full name of a table as the commands take it. It need not exist
      parameters:
        - { name: table, in: path, required: true, schema: { type: string } }
        - { name: schema, in: query, description: Without it the name is a short one., schema: { type: string } }
      responses:
        "200":
          description: The name.
          content:
            application/json:
              schema:
                type: object
                required: [catalog, schema, table]
                properties:
                  catalog: { type: string }
                  schema: { type: string }
                  table: { type: string }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/positions:
    post:
      operationId: advance
      summary: Pin a silver or history table, to read its changes up to now and later from now on
      description: If the table is as it was at `since`, the reply may be that position. One that is no longer kept is 410.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [catalog, schema, table]
              additionalProperties: false
              properties:
                catalog: { type: string }
                schema: { type: string }
                table: { type: string }
                client_tags: { type: array, items: { type: string } }
                since: { type: string, description: The reader's last position. }
                cut: { type: object, description: "As in a query: the table is pinned as it is in that cut." }
                keep_seconds: { type: number, minimum: 1, maximum: 3024000, default: 604800, description: How long the position lasts at least. }
      responses:
        "200":
          description: The position.
          content:
            application/json:
              schema:
                type: object
                required: [position, expires_at]
                properties:
                  position: { type: string }
                  expires_at: { type: string, format: date-time }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/changes:
    post:
      operationId: planChanges
      summary: The query for a table's changes between two positions
      description: |
        Submit it like any other. It gives the columns, and then `_change_type`, `_commit_version` and `_commit_timestamp`.
        A position that is no longer kept is 410.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [catalog, schema, table, until]
              additionalProperties: false
              properties:
                catalog: { type: string }
                schema: { type: string }
                table: { type: string }
                client_tags: { type: array, items: { type: string } }
                since: { type: string, description: Without it every row is an insert. }
                until: { type: string }
                columns: { type: array, items: { type: string }, description: By default all that the caller may see. }
      responses:
        "200":
          description: The query.
          content:
            application/json:
              schema:
                type: object
                required: [sql, columns]
                properties:
                  sql: { type: string }
                  columns: { type: array, items: { type: object }, description: The `name` and `type` of each. }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/catalogs:
    get:
      operationId: listCatalogs
      summary: List the catalogs that the caller may see
      responses:
        "200": { $ref: "#/components/responses/Listing" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/catalogs/{catalog}/schemas:
    parameters:
      - $ref: "#/components/parameters/Catalog"
    get:
      operationId: listSchemas
      summary: List a catalog's schemas
      responses:
        "200": { $ref: "#/components/responses/Listing" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/catalogs/{catalog}/schemas/{schema}/tables:
    parameters:
      - $ref: "#/components/parameters/Catalog"
      - $ref: "#/components/parameters/Schema"
    get:
      operationId: listTables
      summary: List a schema's tables and views
      responses:
        "200": { $ref: "#/components/responses/Listing" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/catalogs/{catalog}/schemas/{schema}/tables/{table}/columns:
    parameters:
      - $ref: "#/components/parameters/Catalog"
      - $ref: "#/components/parameters/Schema"
      - { name: table, in: path, required: true, schema: { type: string } }
    get:
      operationId: listColumns
      summary: List a table's columns in order, with their types and comments
      responses:
        "200": { $ref: "#/components/responses/Listing" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/lag:
    get:
      operationId: getLag
      summary: Each table's delay after T0, as `lakegate lag --json` prints it
      description: Up to a second old. Where there is no bridge, its lists are empty. docs/guides/lag.md explains the figures.
      parameters:
        - name: sample
          in: query
          description: The longest delay in a layer's last commit, or a percentile of its changes in 15 minutes.
          schema: { type: string, enum: [latest, p50, p95, p99], default: latest }
        - name: view
          in: query
          description: |
            As `lakegate lag --view`. The report holds both views whichever is named: propagation in each layer's
            `after_t0_seconds`, and backlog in its `backlog_seconds` and `backlog_records`.
          schema: { type: string, enum: [propagation, backlog], default: propagation }
        - name: history
          in: query
          description: Adds each layer's history for a span such as `1h`, of at most `24h`.
          schema: { type: string }
        - name: table
          in: query
          description: Keeps only the tables named.
          schema: { type: array, items: { type: string } }
      responses:
        "200":
          description: The report.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Lag" }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/exports:
    get:
      operationId: listExports
      summary: How each table's export to each destination is doing
      responses:
        "200":
          description: The exports.
          content:
            application/json:
              schema:
                type: object
                required: [generated_at, exports]
                properties:
                  generated_at: { type: string, format: date-time }
                  exports: { type: array, items: { $ref: "#/components/schemas/Export" } }
                  incomplete: { type: string, description: Why some exports may be missing. }
        default: { $ref: "#/components/responses/Refusal" }
  /api/v1/openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: This file
      security: []
      responses:
        "200":
          description: This file.
          content:
            application/yaml: {}
components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: A token from `lakegate token create`, an OIDC access token, or one query's `read_token`.
  parameters:
    ID: { name: id, in: path, required: true, schema: { type: string } }
    Catalog: { name: catalog, in: path, required: true, schema: { type: string } }
    Schema: { name: schema, in: path, required: true, schema: { type: string } }
    Wait:
      name: wait
      in: query
      description: The most seconds to wait for a new page or the query's end. More than 60 counts as 60.
      schema: { type: number, minimum: 0, default: 10 }
  responses:
    Query:
      description: The query as it stands. A query that failed is reported here too, with its `error`.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Query" }
    Page:
      description: The page's bytes.
      headers:
        ETag: { schema: { type: string } }
      content:
        application/vnd.apache.parquet: {}
        application/vnd.apache.arrow.stream: {}
        application/json: {}
        text/csv: {}
    Difference:
      description: The difference's bytes.
      content:
        application/zstd: {}
    Listing:
      description: The names found. An unknown catalog, schema or table is 404.
      content:
        application/json:
          schema:
            type: object
            required: [items]
            properties:
              items:
                type: array
                items:
                  type: object
                  required: [name]
                  properties:
                    name: { type: string }
                    type: { type: string, description: A column's Trino type. }
                    comment: { type: string, description: A column's comment. }
    Refusal:
      description: The request was not carried out.
      headers:
        Retry-After:
          description: Seconds to wait. Sent with 429 and 503.
          schema: { type: integer }
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: { $ref: "#/components/schemas/Error" }
  schemas:
    Submission:
      type: object
      required: [sql]
      additionalProperties: false
      properties:
        sql: { type: string, description: One statement. A final semicolon is dropped. }
        parameters:
          type: array
          description: One value for each `?` of the statement, in order.
          items: { $ref: "#/components/schemas/Parameter" }
        format:
          type: string
          enum: [parquet, arrow, json, csv]
          default: parquet
          description: |
            `parquet`: each page is a file. `arrow`: each page is an IPC stream, zstd-compressed. All pages of a
            result have one schema. `json`: each page is an array of rows, each an array of values as Trino sends
            them. `csv`: page 0 has the header, and the pages joined make one file.
        catalog: { type: string }
        schema: { type: string }
        time_zone: { type: string, default: UTC }
        session:
          type: object
          description: Trino session properties.
          additionalProperties: { type: string }
        client_tags:
          type: array
          items: { type: string }
        cut:
          type: object
          description: |
            Reads the group's tables at this cut. A statement that isn't a query is refused, and so is one that reaches
            such a table in a way that can't be pinned. A cut that has expired is 410.
          required: [group, name]
          additionalProperties: false
          properties:
            group: { type: string }
            name: { type: string }
    Parameter:
      nullable: true
      description: |
        `null`, a boolean, a string (varchar), a number (an integer if written without point or exponent, else a
        double), an array of parameters (an array), or `{"type": T, "value": "text"}`, which is the text cast to the
        scalar type T: `decimal(10,2)`, `date`, `timestamp(6)`, `timestamp(6) with time zone` with
        `2024-01-31 12:00:00.000001 +01:00`, `time(6)`, `uuid`, `double` with `NaN`, and so on. `varbinary` takes base64,
        `json` takes JSON text, and `interval day to second` takes `1 02:03:04.567`. `"value": null` is a null of that type.
    Query:
      type: object
      required: [id, state, format, pages, page_count, rows, bytes, progress, expires_at]
      properties:
        id: { type: string }
        state:
          type: string
          enum: [queued, running, finished, failed, cancelled]
          description: The last three are final. `failed` and `cancelled` come with `error`, and list no pages.
        format: { type: string, enum: [parquet, arrow, json, csv] }
        trino_query_id: { type: string }
        columns:
          type: array
          description: |
            Present from the first page on. A finished query with columns has at least one page, if only of no rows.
            A statement with no result, such as CREATE SCHEMA, has neither.
          items:
            type: object
            required: [name, field, type]
            properties:
              name: { type: string, description: The name that Trino gives. }
              field: { type: string, description: "The name in the pages: `name`, with `_2`, `_3` added to repeats in any letter case." }
              type: { type: string, description: "The Trino type, such as `decimal(38, 12)`." }
        pages:
          type: array
          description: At most 1,000 pages, from page `from` on.
          items: { $ref: "#/components/schemas/Page" }
        page_count: { type: integer, description: Pages so far. }
        rows: { type: integer, format: int64, description: Rows in all pages so far. }
        bytes: { type: integer, format: int64, description: Bytes in all pages so far. }
        progress:
          type: object
          description: Trino's own account of its work.
          properties:
            percent: { type: number, description: Absent while Trino can't tell. }
            processed_rows: { type: integer, format: int64 }
            processed_bytes: { type: integer, format: int64 }
        update_type: { type: string, description: "For a statement that changes something: `INSERT`, `CREATE TABLE`, …" }
        update_count: { type: integer, format: int64 }
        warnings:
          type: array
          items: { type: string }
        error: { $ref: "#/components/schemas/Error" }
        expires_at:
          type: string
          format: date-time
          description: When the query is deleted unless it is used again. Each request for it moves this on.
        read_token:
          type: string
          description: |
            A bearer token for this query's GET routes and nothing else, to hand to Spark executors in place of
            the user's own. It ends with the query, or with the lakegate token that made the query.
        base: { type: string, description: "The `Lakegate-Base`, if it is used. Present from the first page on." }
        kept: { type: boolean, description: "The query has finished, and its id can be a base." }
        checksum: { type: string, description: "Of a finished query with a `base`: the CRC-32 of its pages' `checksum` texts, joined in order." }
    Page:
      type: object
      required: [index, rows, bytes, sha256]
      properties:
        index: { type: integer }
        rows: { type: integer, format: int64 }
        bytes: { type: integer, format: int64 }
        sha256: { type: string, description: In lower-case hex. }
        data: { type: string, format: byte, description: "The page itself, if it is page 0, is at most 64 KiB and has no difference." }
        difference:
          type: object
          description: Absent if it would save little.
          required: [bytes, sha256]
          properties:
            bytes: { type: integer, format: int64 }
            sha256: { type: string }
            data: { type: string, format: byte, description: "The difference itself, if it is small." }
        checksum:
          type: string
          description: |
            Of each page of a query with a `base`: a CRC-32 as zlib's, in eight hex digits. For `json` it is of the page's bytes.
            Otherwise it runs over the Arrow columns in order, each laid out so, little-endian:

            1. The number of nulls, an int64. If there are any, a byte for each row follows: 0 for a null, else 1.
            2. The values that aren't null. A boolean is a byte. A value of fixed width is as in Arrow, but every NaN is
               0x7FC00000 or 0x7FF8000000000000. Strings, binaries, lists and maps have their lengths first, as int32, and then
               the bytes, the elements as a column, or the keys and the values as two. Structs have each field as a column.
    Error:
      type: object
      required: [code, message, retryable]
      properties:
        code:
          type: string
          description: |
            Refusals: `bad_request` 400, `unauthorized` 401, `forbidden` 403, `not_found` 404 (also another user's query,
            or an expired one), `idempotency_conflict` 409, `gone` 410, `too_large` 413, `rate_limited` 429, `queue_full` 429,
            `internal` 500, `spool_full` 503, `unavailable` 503 (Trino, a replica or the identity provider is down, or the
            gateway is stopping or can't write its audit log). `spool_full` also stands for a full disk.
            Of a query that ended: `trino_error`, `unsupported_value` (names the column), `spool_full`, `queue_full`,
            `unavailable`, `interrupted` (the gateway stopped), `cancelled`, `internal`.
        message: { type: string }
        retryable:
          type: boolean
          description: |
            In a refusal: the same request may succeed later. In a query: submitting it anew, under a new
            `Idempotency-Key`, may succeed, and can't repeat a write. A result that is by itself larger than the token's
            share of the spool fails with `spool_full`, and is not retryable.
        trino_error: { type: string, description: "Trino's name for the error, such as `TABLE_NOT_FOUND`." }
        trino_query_id: { type: string }
        line: { type: integer }
        column: { type: integer }
    Seconds: { type: number, nullable: true }
    Lag:
      type: object
      required: [bridge_running, generated_at, sample, tables, lanes, bridges, connectors, breaches, notes]
      properties:
        bridge_running: { type: boolean, description: "False if there is no bridge, or any is not running." }
        generated_at: { type: string, format: date-time }
        sample: { type: string }
        tables: { type: array, items: { $ref: "#/components/schemas/TableLag" } }
        lanes:
          type: array
          items:
            type: object
            required: [lane, tables, late, job_seconds]
            properties:
              lane: { type: string }
              tables: { type: integer }
              late: { type: integer }
              job_seconds: { $ref: "#/components/schemas/Seconds" }
        bridges:
          type: array
          items:
            type: object
            required: [name, state]
            properties:
              name: { type: string }
              url: { type: string }
              state: { type: string, enum: [running, hung, down, unreachable] }
              seen_at: { type: string, format: date-time }
              error: { type: string }
        connectors:
          type: array
          items:
            type: object
            required: [name, silent]
            properties:
              name: { type: string }
              seen_at: { type: string, format: date-time }
              silent: { type: boolean }
        exports: { type: array, items: { type: object }, description: What the delays of exports were computed from. }
        groups:
          type: array
          items:
            type: object
            required: [group, tables, held_by, latest_cut, complete_cut, unmatched]
            properties:
              group: { type: string }
              tables: { type: array, items: { type: string } }
              held_by: { type: array, items: { type: object }, description: "Each table that the group waits for, with the `layer`, `seconds` and `reason`." }
              latest_cut: { type: object, nullable: true, description: "Null, or the cut's `name`, `made_at`, `source_time` and `doubts`. It is complete if it has no doubts." }
              complete_cut: { type: object, nullable: true, description: "The same, of the latest complete cut." }
              unmatched: { type: array, items: { type: string }, description: The config's names and patterns that match no table. }
        retired: { type: array, items: { type: string }, description: The tables that have been retired. }
        breaches: { type: array, items: { type: string }, description: Why `lakegate lag --check` would fail. }
        notes: { type: array, items: { type: string } }
        history:
          type: object
          description: The times that the cells of each layer's history stand for. The last cell holds the present.
          required: [start, step_seconds, cells]
          properties:
            start: { type: string, format: date-time }
            step_seconds: { type: number }
            cells: { type: integer }
    TableLag:
      type: object
      required: [table, state, late, loading, starting, unconfirmed, schema_changes, lane, problems, layers]
      properties:
        table: { type: string }
        state: { type: string, enum: [ok, unknown, starting, loading, unconfirmed, retrying, stopped], description: The last of these that holds. }
        starting: { type: boolean, description: One of its layers has yet to end its first run. }
        loading: { type: boolean, description: Its first snapshot is under way. }
        unconfirmed:
          type: array
          description: Why it may differ from its source.
          items:
            type: object
            required: [cause, detail, remedy]
            properties:
              cause: { type: string, enum: [snapshot, column, gap, placeholder, quarantine, position, dropped, renamed, uncaptured, differs] }
              detail: { type: string, description: "What happened. It can name columns and keys, so only an operator's token gets it." }
              remedy: { type: string }
        proven_at: { type: string, format: date-time, nullable: true, description: When a comparison last showed it equal to its source. Null means never. }
        proven_position: { type: string, description: The source's position at that comparison. }
        uncompared_columns: { type: array, items: { type: string }, description: The columns that it left out. Only an operator's token gets them. }
        check:
          type: object
          nullable: true
          description: How the comparisons that a bridge makes by itself are going. Null if it makes none.
          required: [every_seconds, running, unproven_seconds, repaired_rows]
          properties:
            every_seconds: { type: number }
            next_at: { type: string, format: date-time }
            ended_at: { type: string, format: date-time }
            running: { type: boolean }
            unproven_seconds: { type: number, description: "The time since its last proof, or since it joined the schedule." }
            repaired_rows: { type: integer, format: int64 }
            problem: { type: string, description: Why the last attempt failed. Only an operator's token gets the cause. }
        schema_changes:
          type: array
          description: "The latest, oldest first. Only an operator's token gets them."
          items:
            type: object
            required: [seq, at, column, what]
            properties:
              seq: { type: integer, format: int64, description: The first event after the change. }
              at: { type: string, format: date-time }
              column: { type: string }
              what: { type: string }
        late: { type: boolean }
        reason: { type: string, description: Why it is late. }
        lane: { type: string }
        topic: { type: string }
        sla_seconds: { $ref: "#/components/schemas/Seconds" }
        track_a_after_t0_seconds: { $ref: "#/components/schemas/Seconds" }
        bronze_after_t0_seconds: { $ref: "#/components/schemas/Seconds" }
        silver_after_t0_seconds: { $ref: "#/components/schemas/Seconds" }
        history_after_t0_seconds: { $ref: "#/components/schemas/Seconds" }
        export_after_t0_seconds: { $ref: "#/components/schemas/Seconds" }
        job_seconds: { $ref: "#/components/schemas/Seconds" }
        lane_job_seconds: { $ref: "#/components/schemas/Seconds" }
        problems:
          type: array
          items:
            type: object
            required: [layer, stopped, message]
            properties:
              layer: { type: string }
              stopped: { type: boolean, description: It needs a person. }
              message: { type: string, description: "The cause and its remedy. It can quote values, so only an operator's token gets it." }
        counts:
          type: object
          description: For each layer, how many events it has taken, skipped, quarantined and so on.
          additionalProperties: { type: object, additionalProperties: { type: integer, format: int64 } }
        layers:
          type: object
          description: By `track-a`, `bronze`, `silver`, `history`, `gold` or `export`.
          additionalProperties:
            type: object
            required: [after_t0_seconds, late, backlog_seconds]
            properties:
              after_t0_seconds: { $ref: "#/components/schemas/Seconds" }
              source_seconds: { $ref: "#/components/schemas/Seconds" }
              queue_seconds: { $ref: "#/components/schemas/Seconds" }
              work_seconds: { $ref: "#/components/schemas/Seconds" }
              late: { type: boolean }
              backlog_seconds: { type: number, description: The age of the oldest change that the layer lacks. }
              backlog_records: { type: integer, format: int64, nullable: true }
              job_seconds: { $ref: "#/components/schemas/Seconds" }
              committed_at: { type: string, format: date-time }
              history: { type: array, items: { $ref: "#/components/schemas/Seconds" } }
    Export:
      type: object
      required: [table, location, kind, version, rows]
      properties:
        table: { type: string }
        location: { type: string }
        kind: { type: string, enum: [delta, autoloader] }
        version: { type: integer, format: int64, description: It is -1 until there is one. }
        rows: { type: integer, format: int64 }
        published: { type: string, format: date-time, description: When the copy last got a change. }
        checked: { type: string, format: date-time, description: When the copy was last found or made current. }
        waiting: { type: string, format: date-time, description: When the source took the oldest change that the copy lacks. }
        next_run: { type: string, format: date-time }
        total_bytes_sent: { type: integer, format: int64 }
        problem: { type: string, description: Why the last run failed. Only an operator's token gets the cause. }
        stopped: { type: boolean }
