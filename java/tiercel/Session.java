package tiercel;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Runs a model, and keeps the plans and the working memory for that. Threads that share a Session
 * take turns; give each its own to run at the same time.
 *
 * <p>A run ends with the code CANCELLED, within some milliseconds, if {@link #cancel} or {@link
 * #close} is called or its thread is interrupted. The thread then stays interrupted.
 */
public final class Session implements AutoCloseable {
  private final List<String> usualOutputs;
  private long handle;
  private ByteBuffer file; // The runtime reads it later, so it must not be collected.
  private volatile boolean cancelled;
  private volatile boolean closing;

  Session(long handle, List<String> usualOutputs, ByteBuffer file) {
    this.handle = handle;
    this.usualOutputs = usualOutputs;
    this.file = file;
  }

  /**
   * Computes the named outputs, in that order. With no names, it computes all that are not state.
   * Each result is a new tensor.
   */
  public synchronized Map<String, Tensor> run(Map<String, Tensor> inputs, String... outputs) {
    List<String> names = outputs.length == 0 ? usualOutputs : Arrays.asList(outputs.clone());
    try (Arguments arguments = new Arguments()) {
      long slots = arguments.longs(new long[names.size()]);
      run(arguments, inputs, names, slots);
      long[] handles = Native.readLongs(slots, names.size());
      for (long each : handles) arguments.own(each);
      Map<String, Tensor> results = new LinkedHashMap<>();
      for (int i = 0; i < handles.length; ++i) {
        results.put(names.get(i), Tensor.copyOfNative(handles[i]));
      }
      return results;
    }
  }

  /** Writes the outputs into the caller's tensors, with no copy. Each must have the right shape. */
  public synchronized void runInto(Map<String, Tensor> inputs, Map<String, Tensor> outputs) {
    Map<String, Tensor> targets = new LinkedHashMap<>(outputs);
    for (Map.Entry<String, Tensor> target : targets.entrySet()) {
      if (target.getValue().isWritable()) continue;
      throw new IllegalArgumentException("output '" + target.getKey() + "' has no writable buffer");
    }
    try (Arguments arguments = new Arguments()) {
      run(arguments, inputs, targets.keySet(), arguments.tensors(targets.values()));
    }
  }

  /** From any thread: ends the run in progress, if there is one. */
  public void cancel() {
    cancelled = true;
  }

  /** Ends each later run with the code TIMED_OUT after that long. 0 is no limit. */
  public synchronized void setTimeout(double seconds) {
    Native.setTimeout(openHandle(), seconds);
  }

  /** Frees the working memory until the next run, as when the system runs low. State stays. */
  public synchronized void releaseMemory() {
    Native.releaseMemory(openHandle());
  }

  /** From any thread: cancels a run in progress, and waits for it. Closing again does nothing. */
  @Override
  public void close() {
    closing = true;
    synchronized (this) {
      Native.freeSession(handle);
      handle = 0;
      file = null;
    }
  }

  private void run(
      Arguments arguments, Map<String, Tensor> inputs, Collection<String> outputs, long slots) {
    cancelled = false;
    Map<String, Tensor> given = new LinkedHashMap<>(inputs);
    Native.run(
        openHandle(),
        this,
        arguments.texts(given.keySet()),
        arguments.tensors(given.values()),
        given.size(),
        arguments.texts(outputs),
        slots,
        outputs.size());
  }

  // native.c calls this, on the thread of the run.
  private boolean shouldStop() {
    return cancelled || closing || Thread.currentThread().isInterrupted();
  }

  private long openHandle() {
    if (closing) throw new IllegalStateException("the Session is closed");
    return handle;
  }
}
