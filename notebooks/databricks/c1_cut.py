# Databricks notebook source
# MAGIC %md
# MAGIC # C1: read a group's exported tables at one cut
# MAGIC
# MAGIC Delta commits each table by itself, so while an export runs, a join may meet an order without its lines.
# MAGIC So `lakegate export` records, in the small Delta table `lakegate_cuts`, which version of each table belongs
# MAGIC to one state of the source. This notebook reads the tables at those versions. Nothing here crosses the VPN.
# MAGIC
# MAGIC You need `READ FILES` on the folder's external location, or `SELECT` on the tables that are registered there.
# MAGIC Run the first code cell, fill in the widgets, then **Run all**.

# COMMAND ----------

dbutils.widgets.text("folder", "", "The export's --to: abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/FOLDER")
dbutils.widgets.text("group", "orders", "The group")
dbutils.widgets.text("cut", "", "A named cut, or nothing for the latest")

# COMMAND ----------

# MAGIC %md
# MAGIC ## Find the versions
# MAGIC
# MAGIC Read the record once, and keep the rows. A second read may find a later cut.

# COMMAND ----------

from pyspark.sql.functions import col

folder, group, name = (dbutils.widgets.get(widget).strip() for widget in ("folder", "group", "cut"))
if not folder:
    raise ValueError("Fill in the widget `folder` with the URL that `lakegate export` was given.")

folder = folder.rstrip("/")
record = spark.read.format("delta").load(f"{folder}/lakegate_cuts").where(col("group_name") == group)
record = record.where((col("named") & (col("cut") == name)) if name else ~col("named"))
record = record.select("cut", "source_time", "complete", "doubts", "table_name", "version", "row_count")
members = record.collect()
if not members:
    raise ValueError(f"{folder} has no cut {name or 'for a live copy'} of the group {group}: run `lakegate export`.")
if not members[0].complete:
    print(f"The cut {members[0].cut} may not be a state that the source had: {members[0].doubts}")
display(spark.createDataFrame(members, record.schema))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Read
# MAGIC
# MAGIC Each table becomes a temporary view, such as `order_head_at_cut`, for Python and for `%sql` cells. The views
# MAGIC stay at this cut until you run the notebook again. For a registered table, the same is
# MAGIC `SELECT * FROM main.erp.order_head VERSION AS OF 41`.

# COMMAND ----------

import re

tables = {}
for member in members:
    rows = spark.read.format("delta").option("versionAsOf", member.version).load(f"{folder}/{member.table_name}")
    rows.createOrReplaceTempView(re.sub(r"\W", "_", member.table_name, flags=re.ASCII) + "_at_cut")
    tables[member.table_name] = rows
