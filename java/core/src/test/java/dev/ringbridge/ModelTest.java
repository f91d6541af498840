package dev.ringbridge;

import dev.ringbridge.support.FileModel;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ModelTest {
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void randomSequencesOfEveryOperationMatchAFileInMemory(boolean direct, @TempDir Path directory)
      throws IOException {
    for (long seed = 0; seed < 8; seed++) {
      FileModel.check(seed, directory, direct, 400);
    }
  }
}
