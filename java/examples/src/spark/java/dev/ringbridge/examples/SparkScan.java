package dev.ringbridge.examples;

import static java.nio.file.StandardOpenOption.WRITE;

import dev.ringbridge.Advice;
import dev.ringbridge.Errno;
import dev.ringbridge.Ring;
import dev.ringbridge.RingFile;
import java.io.IOException;
import java.io.Serializable;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Stream;
import javax.management.JMException;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import scala.Function1;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.reflect.ClassTag;

/**
 * Has two executor processes scan Parquet files through the ring, and checks the answer against
 * that of Hadoop's own file system. Its argument is a directory to work in.
 */
public final class SparkScan {
  private static final int EXECUTORS = 2;
  private static final int FILES = 16;

  private SparkScan() {}

  public static void main(String[] args) throws Exception {
    Path table = Path.of(args[0], "table").toAbsolutePath();
    Row expected;
    try (SparkSession spark = builder().master("local[2]").getOrCreate()) {
      spark
          .range(0, 4_000_000, 1, FILES)
          .selectExpr("id", "xxhash64(id) hash", "cast(id % 1000 as string) name")
          .write()
          .mode("overwrite")
          .option("compression", "zstd")
          .parquet(table.toString());
      expected = scan(spark, table);
    }
    evict(table);

    // This setting, and the two jars, are all that a cluster needs.
    SparkSession.Builder cluster =
        builder().config("spark.hadoop.fs.file.impl", "dev.ringbridge.hadoop.RingLocalFileSystem");
    try (SparkSession spark =
        cluster
            .master("local-cluster[%d,1,1024]".formatted(EXECUTORS))
            .config("spark.scheduler.minRegisteredResourcesRatio", 1.0)
            .config("spark.cores.max", EXECUTORS)
            .config("spark.sql.files.minPartitionNum", FILES)
            .getOrCreate()) {
      Row found = scan(spark, table);
      Map<Long, Long> reads = readsByProcess(spark);
      System.out.printf("without the ring: %s%nwith it:          %s%n", expected, found);
      reads.forEach(
          (process, count) ->
              System.out.printf("executor %d made %d reads through the ring%n", process, count));
      if (!found.equals(expected) || reads.size() != EXECUTORS || reads.containsValue(0L)) {
        throw new IllegalStateException("the answers differ, or an executor did not use the ring");
      }
    }
  }

  private static SparkSession.Builder builder() {
    return SparkSession.builder().appName("SparkScan").config("spark.ui.enabled", false);
  }

  private static Row scan(SparkSession spark, Path table) {
    return spark
        .read()
        .parquet(table.toString())
        .selectExpr("count(*)", "sum(id)", "bit_xor(hash)", "sum(length(name))")
        .first();
  }

  /** Cached files would not need the ring. */
  private static void evict(Path table) throws IOException {
    try (Ring ring = Ring.open(1);
        Stream<Path> files = Files.list(table)) {
      for (Path path : files.toList()) {
        try (RingFile file = RingFile.open(path, WRITE)) {
          ring.prepFsync(file, 0);
          ring.submitAndWait(1);
          ring.prepFadvise(file, Advice.DONT_NEED, 0, 0, 0);
          ring.submitAndWait(2);
          ring.drain((unused, result) -> Errno.check(result));
        }
      }
    }
  }

  /** A barrier stage has all its tasks running at once, and so one on each executor. */
  private static Map<Long, Long> readsByProcess(SparkSession spark) {
    JavaRDD<Long> tasks = spark.range(0, EXECUTORS, 1, EXECUTORS).javaRDD();
    ClassTag<Long> tag = tasks.classTag();
    return tasks
        .rdd()
        .barrier()
        .mapPartitions(new Same(), false, tag)
        .toJavaRDD()
        .mapToPair(unused -> new Tuple2<>(ProcessHandle.current().pid(), engineReads()))
        .collectAsMap();
  }

  private static final class Same
      implements Function1<Iterator<Long>, Iterator<Long>>, Serializable {
    private static final long serialVersionUID = 1;

    @Override
    public Iterator<Long> apply(Iterator<Long> rows) {
      return rows;
    }
  }

  private static long engineReads() throws JMException {
    MBeanServer server = ManagementFactory.getPlatformMBeanServer();
    ObjectName engine = new ObjectName("dev.ringbridge:type=Engine");
    return server.isRegistered(engine) ? (Long) server.getAttribute(engine, "Completed") : 0;
  }
}
