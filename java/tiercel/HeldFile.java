package tiercel;

import java.nio.ByteBuffer;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Keeps a model's buffer from the garbage collector until closing. A Generator's thread reads it
 * even when the program has dropped every reference.
 */
final class HeldFile {
  private static final Set<HeldFile> OPEN = ConcurrentHashMap.newKeySet();

  private ByteBuffer buffer; // Null if the model came from elsewhere.

  HeldFile(ByteBuffer buffer) {
    this.buffer = buffer;
    OPEN.add(this);
  }

  HeldFile copy() {
    return new HeldFile(buffer);
  }

  void close() {
    OPEN.remove(this);
    buffer = null;
  }
}
