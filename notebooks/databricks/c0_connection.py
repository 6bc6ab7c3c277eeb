# Databricks notebook source
# MAGIC %md
# MAGIC # C0: a Unity Catalog connection to the gateway
# MAGIC
# MAGIC Makes a JDBC connection, which SQL warehouses, serverless compute and Runtime 17.3 or later can all use. Unity
# MAGIC Catalog then says who may query the gateway, and none of them sees the token. All of them read as the token's
# MAGIC Trino user, so make one connection, with its own token, for each set of rights.
# MAGIC
# MAGIC You need `CREATE CONNECTION` on the metastore, and the jar of `io.trino:trino-jdbc:484` in a volume. Serverless
# MAGIC compute runs outside your network, and needs a private link to the gateway. Run the first code cell, fill in the
# MAGIC widgets, then **Run all**.
# MAGIC
# MAGIC **This has not run on Databricks,** where the feature is a preview. The tests give the connection's options to
# MAGIC Spark's own JDBC reader. Whether the driver may read a private CA from a volume there is unknown.

# COMMAND ----------

dbutils.widgets.text("gateway_url", "", "Gateway: https://host:port")
dbutils.widgets.text("secret_scope", "lakegate", "Secret scope")
dbutils.widgets.text("secret_key", "token", "Secret that holds the token")
dbutils.widgets.text("ca_file", "", "Private CA's file in a volume (optional)")
dbutils.widgets.text("driver_jar", "/Volumes/main/default/lakegate/trino-jdbc-484.jar", "Trino's driver in a volume")
dbutils.widgets.text("connection", "lakegate", "The connection's name")
dbutils.widgets.text("readers", "", "A group that may use it (optional)")
dbutils.widgets.text("query", "SELECT count(*) AS n FROM lake.silver.orders_tab_dedup", "A query, in Trino's SQL")

# COMMAND ----------

import json
from urllib.parse import quote, urlsplit

widget = dbutils.widgets.get


def name(text):
    return "`" + text.replace("`", "``") + "`"


def literal(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


gateway = urlsplit(widget("gateway_url").strip())
if gateway.scheme != "https":
    raise ValueError("gateway_url must look like https://host:port: the driver sends a token only over TLS")
url = f"jdbc:trino://{gateway.hostname}:{gateway.port or 443}?SSL=true"
if widget("ca_file"):
    url += f"&SSLTrustStorePath={quote(widget('ca_file'))}"

# COMMAND ----------

# MAGIC %md
# MAGIC ## Make the connection
# MAGIC
# MAGIC One that exists is left as it is: to change it, drop it first. Readers may set only the options that
# MAGIC `externalOptionsAllowList` names. Never add `url` to those, or a reader could send the token elsewhere.

# COMMAND ----------

spark.sql(f"""
CREATE CONNECTION IF NOT EXISTS {name(widget("connection"))} TYPE JDBC
ENVIRONMENT (java_dependencies {literal(json.dumps([widget("driver_jar")]))})
OPTIONS (
  url {literal(url)},
  driver 'io.trino.jdbc.TrinoDriver',
  user 'token',
  password secret({literal(widget("secret_scope"))}, {literal(widget("secret_key"))}),
  externalOptionsAllowList 'query,dbtable'
)""")
if widget("readers"):
    spark.sql(f"GRANT USE CONNECTION ON CONNECTION {name(widget('connection'))} TO {name(widget('readers'))}")

# COMMAND ----------

# MAGIC %md
# MAGIC ## Read
# MAGIC
# MAGIC The statement that this prints also works in a SQL warehouse, and as the body of a view. Readers of a view need
# MAGIC no right to the connection. Filter and aggregate in the query, since all its rows cross the VPN each time. Cast
# MAGIC arrays, times, UUIDs and zoned timestamps such as `__source_ts` to text, as `c0_jdbc` does.

# COMMAND ----------

statement = f"SELECT * FROM remote_query({literal(widget('connection'))}, query => {literal(widget('query'))})"
print(statement)
display(spark.sql(statement))
