package dev.ringbridge.internal;

/**
 * Decides whether the thread of an engine or event loop looks again or sleeps, for one kind of
 * wait.
 *
 * <p>Waking a thread takes about as long as a read does, so a caller that makes one request after
 * another would get half its rate. A spin is brief, and each that finds nothing makes the next
 * rarer.
 */
public final class Spinner {
  private static final long MAX_NANOS = Runtime.getRuntime().availableProcessors() > 1 ? 50_000 : 0;
  private static final int MAX_SKIPS = 255;

  private boolean spinning;
  private long end;
  private int penalty;
  private int skips;

  /** The thread has found nothing to do. Returns whether it should look again. */
  public boolean goesOn() {
    if (spinning) {
      spinning = System.nanoTime() - end < 0;
      if (!spinning) {
        penalty = Math.min(2 * penalty + 1, MAX_SKIPS);
        skips = penalty;
      }
    } else if (skips > 0) {
      skips--;
    } else {
      spinning = true;
      end = System.nanoTime() + MAX_NANOS;
    }
    return spinning;
  }

  /** The thread has found something to do. */
  public void foundWork() {
    if (spinning) {
      spinning = false;
      penalty /= 2;
    }
  }
}
