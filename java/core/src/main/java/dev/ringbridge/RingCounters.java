package dev.ringbridge;

/**
 * What a ring has done since it was opened.
 *
 * @param submitted requests that have been submitted
 * @param completed requests whose completions have been reaped
 * @param systemCalls calls to submit, wait and collect, and one for each request that was performed
 *     by an ordinary system call
 */
public record RingCounters(long submitted, long completed, long systemCalls) {
  /** Returns the number of requests that have been submitted and not yet reaped. */
  public long inFlight() {
    return submitted - completed;
  }
}
