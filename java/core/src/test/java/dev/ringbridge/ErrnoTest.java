package dev.ringbridge;

import static dev.ringbridge.support.Checks.assertContains;
import static dev.ringbridge.support.Checks.refused;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertSame;

import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.NoSuchFileException;
import org.junit.jupiter.api.Test;

class ErrnoTest {
  @Test
  void anErrorHasANameAndTheJdksException() {
    assertEquals("ENOENT", Errno.of(-2).name());
    assertSame(Errno.ENOENT, Errno.of(-2));
    assertInstanceOf(NoSuchFileException.class, Errno.ENOENT.toException());
    assertInstanceOf(AccessDeniedException.class, Errno.EACCES.toException());
    assertInstanceOf(FileAlreadyExistsException.class, Errno.EEXIST.toException());
  }

  @Test
  void aRareErrorKeepsItsNumber() {
    assertEquals(4000, Errno.of(-4000).code());
    assertContains(Errno.of(-4000).toException().getMessage(), "4000");
  }

  @Test
  void aCountIsNoError() throws IOException {
    assertEquals(0, Errno.check(0));
    refused(IllegalArgumentException.class, () -> Errno.of(0), "not an error");
    refused(IllegalArgumentException.class, () -> Errno.of(Integer.MIN_VALUE), "not an error");
  }
}
