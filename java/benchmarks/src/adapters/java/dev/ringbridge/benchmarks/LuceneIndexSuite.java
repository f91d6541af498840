package dev.ringbridge.benchmarks;

import dev.ringbridge.lucene.RingDirectory;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.apache.lucene.codecs.Codec;
import org.apache.lucene.codecs.KnnVectorsFormat;
import org.apache.lucene.codecs.lucene104.Lucene104Codec;
import org.apache.lucene.codecs.lucene104.Lucene104HnswScalarQuantizedVectorsFormat;
import org.apache.lucene.document.BinaryDocValuesField;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.KnnFloatVectorField;
import org.apache.lucene.document.StoredField;
import org.apache.lucene.document.StringField;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.index.NoMergePolicy;
import org.apache.lucene.index.SegmentInfos;
import org.apache.lucene.index.SerialMergeScheduler;
import org.apache.lucene.index.VectorSimilarityFunction;
import org.apache.lucene.misc.store.DirectIODirectory;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.KnnFloatVectorQuery;
import org.apache.lucene.search.Query;
import org.apache.lucene.search.RescoreTopNQuery;
import org.apache.lucene.search.ScoreDoc;
import org.apache.lucene.store.Directory;
import org.apache.lucene.store.FSDirectory;
import org.apache.lucene.store.MMapDirectory;
import org.apache.lucene.util.BytesRef;
import org.apache.lucene.util.VectorUtil;
import org.apache.lucene.util.quantization.QuantizedByteVectorValues.ScalarEncoding;

/** Queries and merges on real indexes. */
final class LuceneIndexSuite {
  private static final int DIMENSIONS = 768;
  private static final int VECTORS = 150_000;
  private static final int RESCORED = 100;

  private static final int SEGMENTS = 8;
  private static final int DOCUMENTS_PER_SEGMENT = 6000;

  private final Harness harness;
  private final Path root;
  private final Path index;
  private final SplittableRandom random = new SplittableRandom(1);

  LuceneIndexSuite(Harness harness, Path root) {
    this.harness = harness;
    this.root = root;
    index = root.resolve("source");
  }

  private interface Wrapper {
    Directory wrap(FSDirectory mapped) throws IOException;
  }

  void run() throws Exception {
    if (harness.begin("Lucene: queries that rescore 100 cold vectors")) {
      DataFiles.deleteTree(root);
      queries();
    }
    if (harness.begin("Lucene: a cold merge with O_DIRECT, in MiB")) {
      DataFiles.deleteTree(root);
      merges();
    }
    DataFiles.deleteTree(root);
  }

  private static IndexWriterConfig config() {
    IndexWriterConfig config =
        new IndexWriterConfig().setUseCompoundFile(false).setRAMBufferSizeMB(160);
    config.getMergePolicy().setNoCFSRatio(0);
    return config.setMergeScheduler(new SerialMergeScheduler());
  }

  private float[] vector() {
    float[] vector = new float[DIMENSIONS];
    for (int i = 0; i < DIMENSIONS; i++) {
      vector[i] = random.nextFloat(-1, 1);
    }
    return VectorUtil.l2normalize(vector);
  }

  private void queries() throws Exception {
    Codec codec =
        new Lucene104Codec() {
          @Override
          public KnnVectorsFormat getKnnVectorsFormatForField(String field) {
            return new Lucene104HnswScalarQuantizedVectorsFormat(
                ScalarEncoding.SINGLE_BIT_QUERY_NIBBLE, 8, 16);
          }
        };
    try (Directory directory = new MMapDirectory(index);
        IndexWriter writer = new IndexWriter(directory, config().setCodec(codec))) {
      for (int i = 0; i < VECTORS; i++) {
        writer.addDocument(
            List.of(
                new KnnFloatVectorField("vector", vector(), VectorSimilarityFunction.DOT_PRODUCT)));
      }
    }
    Contender ours = searching("RingDirectory", RingDirectory::wrap);
    Contender mapped = searching("MMapDirectory", directory -> directory);
    // The graph search takes longer to compile than the usual warm-up lasts.
    ours.run.run(2_000_000_000);
    mapped.run.run(2_000_000_000);
    harness.race(21, Duration.ofMillis(250), List.of(ours, mapped));
    harness.atLeast("x MMapDirectory", ours.times(mapped), 1);
    harness.atMost("CPU x MMapDirectory", ours.cpuMicros() / mapped.cpuMicros(), 1);
  }

  private static List<Path> files(Path directory, String suffix) throws IOException {
    try (Stream<Path> all = Files.list(directory)) {
      return all.filter(path -> path.toString().endsWith(suffix)).toList();
    }
  }

  private Contender searching(String name, Wrapper wrapper) {
    return new Contender(
        name,
        nanos -> {
          for (Path path : files(index, "")) {
            if (path.toString().endsWith(".vec")) {
              DataFiles.evict(path);
            } else {
              DataFiles.warm(path);
            }
          }
          try (Directory directory = wrapper.wrap(LuceneInputSuite.mapped(index));
              DirectoryReader reader = DirectoryReader.open(directory)) {
            IndexSearcher searcher = new IndexSearcher(reader);
            return Sample.repeating(nanos, () -> search(searcher));
          }
        });
  }

  private void search(IndexSearcher searcher) throws IOException {
    float[] target = vector();
    Query candidates = new KnnFloatVectorQuery("vector", target, RESCORED);
    Query query =
        RescoreTopNQuery.createFullPrecisionRescorerQuery(candidates, target, "vector", 10);
    ScoreDoc[] hits = searcher.search(query, 10).scoreDocs;
    if (hits.length != 10 || hits[0].score <= 0.5) {
      throw new IOException("a query found " + Arrays.toString(hits));
    }
  }

  private void merges() throws Exception {
    try (Directory directory = new MMapDirectory(index);
        IndexWriter writer =
            new IndexWriter(
                directory,
                config()
                    .setMergePolicy(NoMergePolicy.INSTANCE)
                    .setMaxBufferedDocs(DOCUMENTS_PER_SEGMENT))) {
      byte[] bytes = new byte[3000];
      for (int i = 0; i < SEGMENTS * DOCUMENTS_PER_SEGMENT; i++) {
        random.nextBytes(bytes);
        writer.addDocument(
            List.of(
                new StringField("id", "" + i, Field.Store.NO),
                new StoredField("stored", bytes),
                new BinaryDocValuesField("value", new BytesRef(bytes))));
      }
    }
    Contender ours =
        merging(
            "RingDirectory",
            mapped ->
                RingDirectory.builder(mapped)
                    .directMerges(DirectIODirectory.DEFAULT_MIN_BYTES_DIRECT)
                    .build());
    List<Contender> peers =
        List.of(
            merging("DirectIODirectory", DirectIODirectory::new),
            merging(
                "DirectIODirectory, 1 MiB",
                mapped ->
                    new DirectIODirectory(
                        mapped, 1 << 20, DirectIODirectory.DEFAULT_MIN_BYTES_DIRECT)));
    harness.race(
        7,
        Duration.ZERO,
        List.of(ours, peers.get(0), peers.get(1), merging("MMapDirectory", mapped -> mapped)));
    Contender best = Contender.fastest(peers.stream());
    harness.atLeast("x " + best.name, ours.times(best), 1);
  }

  private Contender merging(String name, Wrapper wrapper) {
    Path copy = root.resolve("merged");
    return new Contender(
        name,
        nanos -> {
          DataFiles.deleteTree(copy);
          Files.createDirectories(copy);
          long bytes = 0;
          for (Path path : files(index, "")) {
            bytes += Files.size(Files.createLink(copy.resolve(path.getFileName()), path));
          }
          long mebibytes = bytes >> 20;
          DataFiles.drop(files(copy, ""));
          try (Directory directory = wrapper.wrap(LuceneInputSuite.mapped(copy));
              IndexWriter writer = new IndexWriter(directory, config())) {
            return Sample.of(
                () -> {
                  writer.forceMerge(1);
                  writer.commit();
                  if (SegmentInfos.readLatestCommit(directory).size() != 1) {
                    throw new IOException("the segments were not merged");
                  }
                  return mebibytes;
                });
          }
        });
  }
}
