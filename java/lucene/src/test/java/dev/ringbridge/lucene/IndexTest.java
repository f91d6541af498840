package dev.ringbridge.lucene;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ringbridge.support.Manual;
import dev.ringbridge.support.PageCache;
import dev.ringbridge.support.Proc;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.apache.lucene.codecs.KnnVectorsFormat;
import org.apache.lucene.codecs.lucene104.Lucene104Codec;
import org.apache.lucene.codecs.lucene104.Lucene104HnswScalarQuantizedVectorsFormat;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.KnnFloatVectorField;
import org.apache.lucene.document.StringField;
import org.apache.lucene.index.CheckIndex;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.index.SerialMergeScheduler;
import org.apache.lucene.index.Term;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.KnnFloatVectorQuery;
import org.apache.lucene.search.Query;
import org.apache.lucene.search.RescoreTopNQuery;
import org.apache.lucene.search.ScoreDoc;
import org.apache.lucene.store.Directory;
import org.apache.lucene.store.MMapDirectory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

public class IndexTest {
  private static final int DIMENSIONS = 96;
  private static final int DOCUMENTS = 2400;

  @TempDir Path path;

  private static float[] vector(int seed) {
    SplittableRandom random = new SplittableRandom(seed);
    float[] vector = new float[DIMENSIONS];
    for (int i = 0; i < DIMENSIONS; i++) {
      vector[i] = random.nextFloat(-1, 1);
    }
    return vector;
  }

  private static IndexWriter writer(Directory directory, boolean quantized, boolean compound)
      throws IOException {
    IndexWriterConfig config =
        new IndexWriterConfig()
            .setUseCompoundFile(compound)
            .setMaxBufferedDocs(DOCUMENTS / 3)
            .setMergeScheduler(new SerialMergeScheduler());
    config.getMergePolicy().setNoCFSRatio(compound ? 1 : 0);
    if (quantized) {
      config.setCodec(
          new Lucene104Codec() {
            @Override
            public KnnVectorsFormat getKnnVectorsFormatForField(String field) {
              return new Lucene104HnswScalarQuantizedVectorsFormat(8, 20);
            }
          });
    }
    return new IndexWriter(directory, config);
  }

  private static void fill(IndexWriter writer) throws IOException {
    for (int id = 0; id < DOCUMENTS; id++) {
      writer.addDocument(
          List.of(
              new StringField("id", "" + id, Field.Store.YES),
              new KnnFloatVectorField("vector", vector(id))));
    }
    writer.deleteDocuments(new Term("id", "7"), new Term("id", "1000"));
    writer.commit();
  }

  /** The ids and scores that some rescored queries find. */
  private static List<String> hits(DirectoryReader reader) throws IOException {
    IndexSearcher searcher = new IndexSearcher(reader);
    List<String> hits = new ArrayList<>();
    for (int seed = 0; seed < 20; seed++) {
      float[] target = vector(-1 - seed);
      Query query =
          RescoreTopNQuery.createFullPrecisionRescorerQuery(
              new KnnFloatVectorQuery("vector", target, 50), target, "vector", 10);
      for (ScoreDoc hit : searcher.search(query, 10).scoreDocs) {
        hits.add(searcher.storedFields().document(hit.doc).get("id") + " " + hit.score);
      }
    }
    assertEquals(200, hits.size());
    return hits;
  }

  private List<String> mappedHits() throws IOException {
    try (Directory mapped = new MMapDirectory(path);
        DirectoryReader reader = DirectoryReader.open(mapped)) {
      return hits(reader);
    }
  }

  private List<Path> files(String suffix) throws IOException {
    try (Stream<Path> all = Files.list(path)) {
      return all.filter(file -> file.toString().endsWith(suffix)).toList();
    }
  }

  @ParameterizedTest
  @CsvSource({"true, false, .vec", "true, true, .cfs", "false, false, .vec", "false, true, .cfs"})
  void searchesFindWhatMmapFindsAndOnlyRescoringVectorsUseTheRing(
      boolean quantized, boolean compound, String suffix) throws IOException {
    try (Directory directory = RingDirectory.wrap(new MMapDirectory(path))) {
      try (IndexWriter writer = writer(directory, quantized, compound)) {
        fill(writer);
      }
      assertEquals(3, files(suffix).size());
      try (DirectoryReader reader = DirectoryReader.open(directory)) {
        assertEquals(mappedHits(), hits(reader));
        for (Path file : files("")) {
          assertEquals(
              quantized && files(suffix).contains(file), Proc.hasOpen(file), file.toString());
        }
      }
      assertFalse(Proc.hasOpen(files(suffix).get(0)));
    }
  }

  @ParameterizedTest
  @CsvSource({"true, false, .vec", "true, true, .cfs", "false, false, .fdt"})
  void aDirectMergeBesideAReaderWritesASoundIndexPastTheCache(
      boolean quantized, boolean compound, String suffix) throws IOException {
    try (Directory directory =
        RingDirectory.builder(new MMapDirectory(path)).directMerges(0).build()) {
      try (IndexWriter writer = writer(directory, quantized, compound)) {
        fill(writer);
        try (DirectoryReader old = DirectoryReader.open(writer)) {
          List<String> before = hits(old);
          writer.forceMerge(1);
          writer.commit();
          assertEquals(before, hits(old));
        }
      }
      assertEquals(1, files(suffix).size());
      // The last page is not whole, so it goes through the cache.
      assertTrue(!quantized || compound || PageCache.cachedPages(files(suffix).get(0)) <= 1);
      try (CheckIndex check = new CheckIndex(directory)) {
        check.setLevel(CheckIndex.Level.MIN_LEVEL_FOR_SLOW_CHECKS);
        assertTrue(check.checkIndex().clean);
      }
      try (DirectoryReader reader = DirectoryReader.open(directory)) {
        assertEquals(DOCUMENTS - 2, reader.maxDoc());
        assertEquals(mappedHits(), hits(reader));
      }
    }
  }

  public abstract static class Setting extends Manual.Example {
    public Path path;
    List<String> found;

    public void search(DirectoryReader reader) throws IOException {
      found = hits(reader);
    }
  }

  @Test
  void theManualsExampleSearches(@TempDir Path temporary) throws Exception {
    try (Directory directory = new MMapDirectory(path);
        IndexWriter writer = writer(directory, true, false)) {
      fill(writer);
    }
    Setting example =
        Manual.compile(
            Manual.blocks("docs/lucene.md").get(0),
            Setting.class,
            temporary,
            "dev.ringbridge.lucene",
            "org.apache.lucene.index",
            "org.apache.lucene.store");
    example.path = path;
    example.run();
    assertEquals(mappedHits(), example.found);
  }
}
