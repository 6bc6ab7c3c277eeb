# Databricks notebook source
# MAGIC %md
# MAGIC # C2: one table's events, through Auto Loader
# MAGIC
# MAGIC An experiment. `lakegate export TABLE --format autoloader` writes a table's bronze events to ADLS as Parquet
# MAGIC files that never change, each event once. This notebook appends the new ones to a Delta table.
# MAGIC
# MAGIC Use it to study changes, and don't build current rows from it: state has one owner, which is silver, and C1
# MAGIC brings that here. Run the first code cell, fill in the widgets, then **Run all**, by hand or as a job.

# COMMAND ----------

dbutils.widgets.text("location", "", "The events: abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/FOLDER/TABLE")
dbutils.widgets.text("table", "main.erp.orders_tab_events", "The table to append them to")
dbutils.widgets.text("checkpoint", "", "A folder for the stream's checkpoint, such as /Volumes/main/erp/streams/orders")
dbutils.widgets.dropdown("reader", "cloudFiles", ["cloudFiles", "parquet"], "Auto Loader, or Spark's own file source")

# COMMAND ----------

# MAGIC %md
# MAGIC ## Load what is new
# MAGIC
# MAGIC Auto Loader finds the new files, and the checkpoint remembers them. Each file is then read with its own column
# MAGIC types, because Auto Loader's Parquet reader turns a column that the source has widened into nulls.
# MAGIC
# MAGIC A new column is added to the table. A widened one has the table rewritten once, in one commit.

# COMMAND ----------

from contextlib import suppress
from functools import cache, reduce

from pyspark.errors import PySparkException
from pyspark.sql import functions

widget = dbutils.widgets.get
location, checkpoint = widget("location").strip().rstrip("/"), widget("checkpoint").strip()
table = ".".join("`" + part.strip().replace("`", "``") + "`" for part in widget("table").split("."))
if not location or not checkpoint:
    raise ValueError("Fill in the widgets `location` and `checkpoint`.")

# Databricks' default shifts the days 5 to 14 October 1582 as it writes. Serverless compute may refuse these settings.
for kind in ("datetime", "int96"):
    with suppress(PySparkException):
        spark.conf.set(f"spark.sql.parquet.{kind}RebaseModeInWrite", "CORRECTED")


def union(first, second):
    """Spark gives each column the wider of its two types."""
    return first.unionByName(second, allowMissingColumns=True)


def read_events(session, paths):
    """Columns only come and widen, so all files between two of the same schema have it too."""

    @cache
    def schema(path):
        return session.read.parquet(path).schema

    def runs(some):
        if schema(some[0]) == schema(some[-1]):
            return [session.read.schema(schema(some[0])).parquet(*some)]
        return runs(some[: len(some) // 2]) + runs(some[len(some) // 2 :])

    return reduce(union, runs(sorted(paths)))


def append(files, _):
    session = files.sparkSession
    paths = [f"{location}/{row.path.rpartition('/')[2]}" for row in files.collect()]
    if not paths:
        return
    events = read_events(session, paths)
    if not session.catalog.tableExists(table):
        events.write.format("delta").saveAsTable(table)
        return
    # Spark repeats a batch after a crash, and a new checkpoint repeats them all.
    loaded = session.table(table)
    first = events.agg(functions.min("__seq")).first()[0]
    events = events.join(loaded.where(loaded["__seq"] >= first), "__seq", "left_anti")
    if set(loaded.dtypes) <= set(union(loaded, events).dtypes):
        new = union(loaded.limit(0), events)
        new.write.format("delta").mode("append").option("mergeSchema", "true").saveAsTable(table)
    else:
        whole = union(loaded, events)
        whole.write.format("delta").mode("overwrite").option("overwriteSchema", "true").saveAsTable(table)


if widget("reader") == "cloudFiles":
    files = spark.readStream.format("cloudFiles").option("cloudFiles.format", "binaryFile")
else:
    files = spark.readStream.format("binaryFile")
    files = files.schema("path string, modificationTime timestamp, length long, content binary")
files = files.option("pathGlobFilter", "events-*.parquet")

stream = files.load(location).select("path").writeStream.foreachBatch(append).trigger(availableNow=True)
stream.option("checkpointLocation", checkpoint).start().awaitTermination()

# COMMAND ----------

# MAGIC %md
# MAGIC ## Check, and look
# MAGIC
# MAGIC `__seq` numbers the events from 1 on in log order, so the three figures are equal if each arrived once. The cell
# MAGIC fails if they aren't, but for events that were trimmed before the export began, or if a value ended up
# MAGIC in `_rescued_data`. Order by `__seq`, never by a time.

# COMMAND ----------

events = spark.table(table)
totals = events.agg(
    functions.count("*").alias("events"),
    functions.count_distinct("__seq").alias("distinct"),
    functions.max("__seq").alias("last_seq"),
)
count, distinct, last = totals.first()
rescued = events.where("_rescued_data IS NOT NULL").count() if "_rescued_data" in events.columns else 0
trimmed = 0
if "__state" in events.columns and events.where("__state IS NOT NULL").count():
    # The export began with each key's last state, which stands for all events before the first that has no __state.
    first = events.where("__state IS NULL").agg(functions.min("__seq")).first()[0]
    trimmed = (first - 1 if first else last) - events.where("__state IS NOT NULL").count()
if not count == distinct == (last and last - trimmed) or rescued:
    raise ValueError(
        f"{table} has {count} events, {distinct} of them distinct, up to __seq {last}, and {rescued} with values in "
        "_rescued_data. Delete the repeated and the rescued rows, then run this again with a new checkpoint folder: "
        "it loads the events that the table lacks."
    )
display(totals)
display(events.orderBy("__seq", ascending=False).limit(100))
