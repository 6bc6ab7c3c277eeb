"""A local Spark on the stack's lake. It answers each line of JSON on its input with one on its output."""

import json
import os
import sys
import time
from typing import Any

from pyspark.sql import SparkSession


def start(jars: str, java_options: str) -> SparkSession:
    env = os.environ
    catalog = {
        "type": "jdbc",
        "uri": env["LAKEGATE_CATALOG_URL"],
        "jdbc.user": env["LAKEGATE_CATALOG_USER"],
        "jdbc.password": env["LAKEGATE_CATALOG_PASSWORD"],
        "warehouse": env["LAKEGATE_WAREHOUSE"],
        "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
        "client.region": env["LAKEGATE_S3_REGION"],
        "s3.endpoint": env["LAKEGATE_S3_ENDPOINT"],
        "s3.path-style-access": "true",
        "s3.access-key-id": env["LAKEGATE_S3_ACCESS_KEY"],
        "s3.secret-access-key": env["LAKEGATE_S3_SECRET_KEY"],
        # Other programs commit between two statements.
        "cache-enabled": "false",
    }
    settings: dict[str, Any] = {
        "spark.master": "local[*]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.driver.extraClassPath": jars,
        "spark.driver.extraJavaOptions": java_options,
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.defaultCatalog": "lake",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": 2 * (os.cpu_count() or 1),
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    settings |= {f"spark.sql.catalog.lake.{key}": value for key, value in catalog.items()}
    if "delta-spark" in jars:
        settings["spark.sql.extensions"] += ",io.delta.sql.DeltaSparkSessionExtension"
        settings["spark.sql.catalog.spark_catalog"] = "org.apache.spark.sql.delta.catalog.DeltaCatalog"
        settings["spark.databricks.delta.snapshotPartitions"] = 1
    return SparkSession.builder.config(map=settings).getOrCreate()


def upsert(spark: Any, name: str, key: list[str], rows: list[dict[str, Any]], deleted: list[dict[str, Any]]) -> None:
    """Commits what a checkpoint of Flink's upsert sink does, through the same Java writers: in each partition,
    the new rows, and an equality delete on the key for every row that is written or deleted."""
    java, iceberg = spark._jvm, spark._jvm.org.apache.iceberg
    table = iceberg.spark.Spark3Util.loadIcebergTable(spark._jsparkSession, name)
    key_schema = table.schema().select(key)
    ids = spark.sparkContext._gateway.new_array(java.int, len(key))
    for i, column in enumerate(key):
        ids[i] = table.schema().findField(column).fieldId()
    builder = getattr(iceberg.data, "GenericFileWriterFactory$Builder")(table)
    writers = builder.equalityFieldIds(ids).equalityDeleteRowSchema(key_schema).build()
    files = iceberg.io.OutputFileFactory.builderFor(table, 0, 0).format(iceberg.FileFormat.PARQUET).build()

    def record(schema: Any, row: dict[str, Any]) -> Any:
        made = iceberg.data.GenericRecord.create(schema)
        for field in schema.columns():
            made.setField(field.name(), row.get(field.name()))
        return made

    def write(make: Any, schema: Any, all_rows: list[dict[str, Any]]) -> list[Any]:
        by_partition: dict[str, Any] = {}
        for row in all_rows:
            partition = iceberg.PartitionKey(table.spec(), table.schema())
            partition.partition(record(table.schema(), row))
            if partition.toPath() not in by_partition:
                output = files.newOutputFile(table.spec(), partition)
                by_partition[partition.toPath()] = make(output, table.spec(), partition)
            by_partition[partition.toPath()].write(record(schema, row))
        for writer in by_partition.values():
            writer.close()
        return list(by_partition.values())

    delta = table.newRowDelta()
    for writer in write(writers.newDataWriter, table.schema(), rows):
        delta.addRows(writer.toDataFile())
    for writer in write(writers.newEqualityDeleteWriter, key_schema, rows + deleted):
        delta.addDeletes(writer.toDeleteFile())
    delta.commit()


def answer(spark: SparkSession, request: dict[str, Any]) -> dict[str, Any]:
    began = time.perf_counter()
    if "sql" not in request:
        upsert(spark, request["table"], request["key"], request["rows"] or [], request["deleted"] or [])
        return {}
    rows = spark.sql(request["sql"]).collect()
    return {"seconds": time.perf_counter() - began, "rows": ["|".join(map(str, row)) for row in rows]}


def main() -> None:
    # Java inherits the standard output, and must not write between the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    spark = start(*sys.argv[1:])
    for line in sys.stdin:
        print(json.dumps(answer(spark, json.loads(line))), file=answers, flush=True)


if __name__ == "__main__":
    main()
