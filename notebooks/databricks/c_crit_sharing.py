# Databricks notebook source
# MAGIC %md
# MAGIC # C-CRIT: read a shared table
# MAGIC
# MAGIC Reads silver by Delta Sharing, through the gateway's one HTTPS port, with no copy in Azure and no load on Trino.
# MAGIC
# MAGIC Upload the profile file that `lakegate token create --share` or `lakegate share` wrote to a volume that only its
# MAGIC readers can open: it holds the token. Run the first three code cells, fill in the widgets, then **Run all**.

# COMMAND ----------

# MAGIC %pip install --quiet delta-sharing

# COMMAND ----------

dbutils.library.restartPython()

# COMMAND ----------

dbutils.widgets.text("profile", "", "The profile file: /Volumes/main/default/lakegate/finance.share")
dbutils.widgets.text("ca_file", "", "Private CA's file in a volume (optional)")
dbutils.widgets.text("table", "", "Table: share.schema.table (default: the first)")
dbutils.widgets.text("save_as", "", "Unity Catalog table to overwrite (optional)")

# COMMAND ----------

# MAGIC %md
# MAGIC ## What is shared
# MAGIC
# MAGIC `ca_file` serves the Python client, which reads it when it is first imported. For Spark, a private CA must be in
# MAGIC the compute's Java trust store.

# COMMAND ----------

import os

widget = dbutils.widgets.get
profile, ca_file = widget("profile").strip(), widget("ca_file").strip()
if not profile:
    raise ValueError("Fill in the widget `profile` with the path of the profile file.")
if ca_file:
    os.environ.update(REQUESTS_CA_BUNDLE=ca_file, SSL_CERT_FILE=ca_file)

import delta_sharing

shared = [f"{t.share}.{t.schema}.{t.name}" for t in delta_sharing.SharingClient(profile).list_all_tables()]
if not shared:
    raise ValueError("This profile's token has no share that the gateway serves.")
url = f"{profile}#{widget('table').strip() or shared[0]}"
print(*shared, sep="\n")

# COMMAND ----------

# MAGIC %md
# MAGIC ## How fresh is it?
# MAGIC
# MAGIC A version's number is the time of the table's last commit, in milliseconds. Trino reads the same rows with
# MAGIC `FOR VERSION AS OF` the snapshot.

# COMMAND ----------

from datetime import datetime, timezone

version = delta_sharing.get_table_version(url)
properties = delta_sharing.get_table_metadata(url).configuration
committed, snapshot = datetime.fromtimestamp(version / 1000, timezone.utc), properties["lakegate.sourceSnapshot"]
print(f"Snapshot {snapshot}, as of {committed:%Y-%m-%d %H:%M:%S} UTC")
print({name: value for name, value in properties.items() if name.startswith("lakegate.cut")} or "It is in no group.")

# COMMAND ----------

# MAGIC %md
# MAGIC ## Read
# MAGIC
# MAGIC The executors fetch the columns and row groups that a query needs. The delta format keeps `timestamp_ntz`.
# MAGIC `rows` has the columns that the table has now: run the cell again after they have changed.
# MAGIC
# MAGIC The tables of a group have one version number for each cut. Load them all with `reader`, and they agree with
# MAGIC each other. If that version is no longer served, run the last two cells again.

# COMMAND ----------

reader = spark.read.format("deltaSharing").option("responseFormat", "delta")
if "lakegate.cut" in properties:
    reader = reader.option("versionAsOf", version)
rows = reader.load(url)
display(rows)

# COMMAND ----------

# MAGIC %md
# MAGIC ## Keep a copy
# MAGIC
# MAGIC Each action on `rows` crosses the VPN again. For a table that is read every day, `lakegate export` sends only
# MAGIC what changed.

# COMMAND ----------

if widget("save_as"):
    rows.write.mode("overwrite").option("overwriteSchema", "true").saveAsTable(widget("save_as"))
