package tiercel;

/**
 * One request to a {@link Generator}, which computes it in the background.
 *
 * <p>Unless it has ended, it fails with the code CANCELLED if {@link #cancel} or {@link #close} is
 * called or the thread that waits for it is interrupted. The thread then stays interrupted.
 */
public final class Generation implements AutoCloseable {
  private static final double POLL_SECONDS = 0.02;

  // Guards the handle for `cancel`, which must not wait for a reader.
  private final Object closing = new Object();
  private long handle;
  private final HeldFile file;

  Generation(long handle, HeldFile file) {
    this.handle = handle;
    this.file = file;
  }

  /** Waits for a new token or the end, and gives all that has not been read. */
  public Reply next() {
    return read(false);
  }

  /** Waits for the end, and gives all that has not been read. */
  public Reply finish() {
    return read(true);
  }

  /** From any thread. */
  public void cancel() {
    synchronized (closing) {
      if (handle != 0) Native.cancelGeneration(handle);
    }
  }

  /** From any thread: cancels the request, and waits for a reader. Closing again does nothing. */
  @Override
  public void close() {
    cancel();
    synchronized (this) {
      synchronized (closing) {
        Native.freeGeneration(handle);
        handle = 0;
        file.close();
      }
    }
  }

  private synchronized Reply read(boolean whole) {
    if (handle == 0) throw new IllegalStateException("the Generation is closed");
    while (true) {
      if (Thread.currentThread().isInterrupted()) cancel();
      Reply reply = new Reply(Native.readReply(handle, POLL_SECONDS, whole));
      if (!reply.isEmpty()) return reply;
    }
  }
}
