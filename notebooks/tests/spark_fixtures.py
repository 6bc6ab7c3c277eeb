"""One local Spark for all tests. It also serves Spark Connect, since starting Java is most of the cost."""

import sys
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import pytest

from servers import free_port

SPARK = version("pyspark").rpartition(".")[0]
JARS = {
    # These are for Databricks Runtime 15.4, with the last driver that its Java 8 loads.
    "3.5": [
        "io.trino:trino-jdbc:469",
        "io.delta:delta-spark_2.12:3.2.0",
        "io.delta:delta-storage:3.2.0",
        "org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.12.0",
    ],
    "4.0": [
        "io.trino:trino-jdbc:484",
        "io.delta:delta-spark_2.13:4.0.0",
        "io.delta:delta-storage:4.0.0",
        "org.apache.iceberg:iceberg-spark-runtime-4.0_2.13:1.12.0",
    ],
    "4.1": [
        "io.trino:trino-jdbc:484",
        "io.delta:delta-spark_4.1_2.13:4.4.1",
        "io.delta:delta-storage:4.4.1",
        "io.delta:delta-kernel-api:4.4.1",
        "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0",
    ],
}[SPARK] + ["org.apache.iceberg:iceberg-aws-bundle:1.12.0", "org.postgresql:postgresql:42.7.13"]
EXTENSIONS = [
    "io.delta.sql.DeltaSparkSessionExtension",
    "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
]


def to_arrow(frame):
    """Spark 4's `DataFrame.toArrow`, by which tests read exact values."""
    batches = frame._collect_as_arrow()
    return pa.Table.from_batches(batches) if batches else pa.table({name: [] for name in frame.columns})


@pytest.fixture(scope="session")
def classic(stack, tmp_path_factory):
    from pyspark.sql import DataFrame, SparkSession

    folder = tmp_path_factory.mktemp("spark")
    settings = {
        # A failed task is tried twice.
        "spark.master": "local[2,2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraClassPath": ":".join(map(stack.jar, JARS)),
        "spark.driver.extraJavaOptions": f"-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dderby.system.home={folder}",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": free_port(),
        "spark.databricks.delta.snapshotPartitions": 1,
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.extensions": ",".join(EXTENSIONS),
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_HOME", str(Path(stack.description["java"]).resolve().parents[1]))
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        if SPARK == "3.5":
            del settings["spark.plugins"]  # its Connect server is a download of its own
            # Databricks writes old dates so by default, where open-source Spark 3 refuses them.
            for kind in ("datetime", "int96"):
                settings[f"spark.sql.parquet.{kind}RebaseModeInWrite"] = "LEGACY"
            patch.setattr(DataFrame, "toArrow", to_arrow, raising=False)
        session = SparkSession.builder.config(map=settings).getOrCreate()
        yield session
        session.stop()


@pytest.fixture(scope="session")
def remote(classic):
    from pyspark.sql.connect.session import SparkSession

    session = SparkSession(f"sc://127.0.0.1:{classic.conf.get('spark.connect.grpc.binding.port')}")
    yield session
    session.client.close()


@pytest.fixture(params=["classic", "remote"])
def spark(request):
    return request.getfixturevalue(request.param)
