package dev.ringbridge.channel;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;

/** The requests that wait for room in one lane. Files take turns, so none can starve the rest. */
final class Backlog {
  private final Map<NativeFile, Queue<Request>> byFile = new LinkedHashMap<>();

  boolean isEmpty() {
    return byFile.isEmpty();
  }

  void add(Request request) {
    byFile.computeIfAbsent(request.file, file -> new ArrayDeque<>()).add(request);
  }

  /** Takes the oldest request of the file whose turn it is. */
  Request remove() {
    Iterator<Queue<Request>> files = byFile.values().iterator();
    Queue<Request> requests = files.next();
    files.remove();
    Request request = requests.remove();
    if (!requests.isEmpty()) {
      byFile.put(request.file, requests);
    }
    return request;
  }

  /** Takes out the requests that end with a closed file. The rest keep their order. */
  List<Request> removeStopped(NativeFile file) {
    List<Request> stopped = new ArrayList<>();
    Queue<Request> requests = byFile.remove(file);
    for (Request request : requests == null ? List.<Request>of() : requests) {
      if (request.endsWithFile()) {
        stopped.add(request);
      } else {
        add(request);
      }
    }
    return stopped;
  }
}
