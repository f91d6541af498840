package dev.ringbridge.benchmarks;

import dev.ringbridge.hadoop.RingLocalFileSystem;
import dev.ringbridge.hadoop.RingRawLocalFileSystem;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** A Spark scan of warm Parquet files, in one process. A row is an operation. */
final class SparkSuite {
  private static final long ROWS = 12_000_000;
  private static final String[] SUMS = {"sum(id)", "bit_xor(a)", "bit_xor(b)"};

  private final Harness harness;
  private final Path table;

  SparkSuite(Harness harness, Path table) {
    this.harness = harness;
    this.table = table;
  }

  void run() throws Exception {
    if (!harness.begin("Spark: a scan of warm Parquet files")) {
      return;
    }
    try (SparkSession spark =
        SparkSession.builder()
            .master("local[*]")
            .config("spark.ui.enabled", false)
            .config("spark.log.level", "ERROR")
            .config("spark.hadoop.fs.file.impl.disable.cache", true)
            .getOrCreate()) {
      Dataset<Row> rows =
          spark
              .range(0, ROWS, 1, 8)
              .selectExpr("id", "xxhash64(id) a", "xxhash64(-id, 1) b", "hash(id) unread");
      rows.write().mode("overwrite").option("compression", "zstd").parquet(table.toString());
      Row expected = rows.selectExpr(SUMS).first();
      Contender ours = scanning(spark, RingLocalFileSystem.class, expected);
      Contender stock = scanning(spark, LocalFileSystem.class, expected);
      // Spark takes longer to compile than the usual warm-up lasts.
      ours.run.run(4_000_000_000L);
      long ourBytes = bytesThroughOurs();
      stock.run.run(4_000_000_000L);
      if (ourBytes == 0 || bytesThroughOurs() != ourBytes) {
        throw new IOException("Spark did not use the file systems that it was told to");
      }
      harness.race(21, Duration.ofMillis(300), List.of(ours, stock));
      harness.atLeast("x LocalFileSystem", ours.times(stock), 0.95);
    } finally {
      DataFiles.deleteTree(table);
    }
  }

  private Contender scanning(SparkSession spark, Class<?> system, Row expected) {
    Dataset<Row> rows =
        spark.read().option("fs.file.impl", system.getName()).parquet(table.toString());
    return new Contender(
        system.getSimpleName(),
        nanos -> {
          try (Stream<Path> files = Files.list(table)) {
            for (Path file : files.toList()) {
              DataFiles.warm(file);
            }
          }
          return Sample.repeating(
                  nanos,
                  () -> {
                    if (!rows.selectExpr(SUMS).first().equals(expected)) {
                      throw new IOException("the scan gave other sums");
                    }
                  })
              .times(ROWS);
        });
  }

  @SuppressWarnings("deprecation") // Its successor goes by scheme, which both share.
  private static long bytesThroughOurs() {
    return FileSystem.getStatistics("file", RingRawLocalFileSystem.class).getBytesRead();
  }
}
