package dev.ringbridge.channel;

import dev.ringbridge.internal.Dispatcher;
import dev.ringbridge.internal.Log;
import dev.ringbridge.internal.MBeans;
import dev.ringbridge.internal.Settings;
import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The JVM's engines, each started on first need. */
final class Engines implements EngineMXBean {
  private static volatile @Nullable Engines instance;

  private final AtomicReferenceArray<@Nullable Engine> engines =
      new AtomicReferenceArray<>(Settings.engineThreads());

  private boolean shown;

  /** Returns them, or throws if their setting is wrong. */
  static Engines get() {
    Engines known = instance;
    return known != null ? known : create();
  }

  private static synchronized Engines create() {
    if (instance == null) {
      instance = new Engines();
    }
    return instance;
  }

  /** The engine for the current thread. All background work shares one, and so one bound. */
  @SuppressWarnings("deprecation") // The successor of getId needs JDK 19.
  Engine pick(boolean background) throws IOException {
    int index = background ? 0 : Math.floorMod(Thread.currentThread().getId(), engines.length());
    Engine engine = engines.get(index);
    if (engine == null) {
      engine = start(index);
      Log.warnOfFallback(engine.fallbackCause);
    }
    return engine;
  }

  private synchronized Engine start(int index) throws IOException {
    Engine engine = engines.get(index);
    if (engine == null) {
      engine = Engine.start("ringbridge-engine-" + index);
      engines.set(index, engine);
      if (!shown) {
        shown = true;
        MBeans.show("Engine", this);
      }
    }
    return engine;
  }

  Stream<Engine> started() {
    return IntStream.range(0, engines.length()).mapToObj(engines::get).filter(Objects::nonNull);
  }

  @Override
  public String getBackend() {
    return started().findFirst().orElseThrow().backend.name();
  }

  @Override
  public int getThreads() {
    return (int) started().count();
  }

  @Override
  public int getHandlerThreads() {
    return Dispatcher.threads();
  }

  @Override
  public long getSubmitted() {
    return sum(Engine.Counts::accepted);
  }

  @Override
  public long getCompleted() {
    return sum(Engine.Counts::ended);
  }

  @Override
  public long getInFlight() {
    return sum(Engine.Counts::running);
  }

  @Override
  public long getWaiting() {
    return sum(counts -> counts.accepted() - counts.ended() - counts.running());
  }

  @Override
  public long getSystemCalls() {
    return started().mapToLong(Engine::systemCalls).sum();
  }

  private long sum(ToLongFunction<Engine.Counts> count) {
    return started().map(Engine::counts).mapToLong(count).sum();
  }
}
