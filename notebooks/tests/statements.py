"""Statements that several tests run."""

# Its rows don't compress, so it makes several pages quickly, and it gives the same rows each time.
WIDE_ROWS = 60_000
WIDE = """SELECT n, to_base64(sha512(to_big_endian_64(n))) AS digest
FROM (SELECT a * 1000 + b AS n FROM UNNEST(sequence(0, 59)) AS x (a) CROSS JOIN UNNEST(sequence(0, 999)) AS y (b))"""

# It makes two pages.
SMALL = "SELECT n, to_base64(sha512(to_big_endian_64(n))) AS digest FROM UNNEST(sequence(0, 2999)) AS t (n) ORDER BY n"

# It gives no row for far longer than any test runs.
ENDLESS = "SELECT max(comment) FROM tpch.sf100000.lineitem"


def marked(statement, mark):
    return f"/* {mark} */ {statement}"


# It fails after it has sent most of WIDE's rows.
FAILS_LATE = f"SELECT n, IF(n < {WIDE_ROWS - 1000}, digest, fail('broken row ' || digest)) AS digest FROM ({WIDE})"
