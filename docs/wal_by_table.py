"""WAL by table and minute. Run: spark-submit wal_by_table.py ARCHIVE DIRECTORY SHARDS [OPTION OF DUMP...]"""
import os, subprocess, sys, tempfile
from pyspark.sql import SparkSession

archive, directory, shards, options = sys.argv[1], os.path.abspath(sys.argv[2]), int(sys.argv[3]), sys.argv[4:]

def export(k):
    # Each attempt writes a file of its own. One that succeeds takes the shard's name, with the same bytes as any other.
    path = f"{directory}/wal-{k}-of-{shards}.parquet"
    with tempfile.TemporaryDirectory(prefix=".attempt-", dir=directory) as attempt:
        subprocess.run(["walsift", "dump", archive, "--shard", f"{k}/{shards}", "--format", "parquet",
                        "--with", "time,table,cluster", "--output", f"{attempt}/wal", *options], check=True)
        os.replace(f"{attempt}/wal", path)
    return "file://" + path

os.makedirs(directory, exist_ok=True)
spark = SparkSession.builder.config("spark.sql.session.timeZone", "UTC").getOrCreate()
files = spark.sparkContext.parallelize(range(1, shards + 1), shards).map(export).collect()
spark.read.parquet(*files).createTempView("wal")
for row in spark.sql("""SELECT date_format(time, 'yyyy-MM-dd HH:mm') AS minute, table_name, count(*), sum(record_length) AS bytes
                        FROM wal GROUP BY minute, table_name ORDER BY minute, bytes DESC""").collect():
    print(*row, sep="\t")
