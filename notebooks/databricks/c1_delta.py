# Databricks notebook source
# MAGIC %md
# MAGIC # C1: register an exported table
# MAGIC
# MAGIC `lakegate export` keeps a Delta copy of a silver table in ADLS. This notebook makes it a table of Unity Catalog,
# MAGIC and shows how fresh it is. Nothing here crosses the VPN, and the `lakegate` library isn't needed.
# MAGIC
# MAGIC You need `CREATE EXTERNAL TABLE` on an external location that covers the folder. Run the first code cell,
# MAGIC fill in the widgets, then **Run all**.

# COMMAND ----------

dbutils.widgets.text("location", "", "The copy: abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/FOLDER/TABLE")
dbutils.widgets.text("table", "main.erp.orders_tab", "Its name in Unity Catalog")
dbutils.widgets.text("since", "", "The first version whose changes to show, if any")

# COMMAND ----------

# MAGIC %md
# MAGIC ## Register it
# MAGIC
# MAGIC Later exports' rows show by themselves. Unity Catalog keeps its own list of the columns, so run this again after
# MAGIC they have changed. Grant others only `SELECT` on the table: a write to it stops the exports.

# COMMAND ----------

location = dbutils.widgets.get("location").strip().rstrip("/")
table = ".".join("`" + part.strip().replace("`", "``") + "`" for part in dbutils.widgets.get("table").split("."))
if not location:
    raise ValueError("Fill in the widget `location` with the URL that `lakegate export` printed.")

literal = location.replace("\\", "\\\\").replace("'", "\\'").replace("${", "\\u0024{")
spark.sql(f"CREATE TABLE IF NOT EXISTS {table} USING DELTA LOCATION '{literal}'")
spark.sql(f"MSCK REPAIR TABLE {table} SYNC METADATA")

# COMMAND ----------

# MAGIC %md
# MAGIC ## How fresh is it?
# MAGIC
# MAGIC Each version is one snapshot of the Iceberg table, which Trino reads with `FOR VERSION AS OF`. A quiet table
# MAGIC gets no new version, so an old date alone doesn't mean that the export is late: `lakegate lag` tells.

# COMMAND ----------

from pyspark.sql.functions import col

exports = (
    spark.sql(f"DESCRIBE HISTORY {table} LIMIT 20")
    .where(col("operation") == "EXPORT")
    .select(
        "version",
        col("timestamp").alias("published"),
        col("operationParameters")["source"].alias("source"),
        col("operationParameters")["sourceSnapshotId"].alias("source_snapshot"),
    )
)
display(exports)

# COMMAND ----------

# MAGIC %md
# MAGIC ## Read
# MAGIC
# MAGIC The table holds the live rows, with deletes applied. For a report of several queries, pin one version with
# MAGIC `VERSION AS OF`.

# COMMAND ----------

rows = spark.table(table)
display(rows)

# COMMAND ----------

# MAGIC %md
# MAGIC ## Read only what changed
# MAGIC
# MAGIC If the table is exported with `--change-feed`, fill in the widget `since`. An update is two rows, whose
# MAGIC `_change_type` is `update_preimage` and `update_postimage`. `spark.readStream` takes the same options.

# COMMAND ----------

if since := dbutils.widgets.get("since").strip():
    display(spark.read.option("readChangeFeed", "true").option("startingVersion", int(since)).table(table))
