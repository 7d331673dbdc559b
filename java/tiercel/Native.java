package tiercel;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** The C API. Handles, arrays and texts are addresses, and failures are TiercelExceptions. */
final class Native {
  static {
    System.loadLibrary("tiercel_jni");
  }

  private Native() {}

  static String text(long address) {
    return new String(readText(address), StandardCharsets.UTF_8);
  }

  static String[] texts(long addresses, int count) {
    long[] each = readLongs(addresses, count);
    String[] texts = new String[count];
    for (int i = 0; i < count; ++i) texts[i] = text(each[i]);
    return texts;
  }

  /** That many zeros and one more, which ends a text. */
  static native long allocate(long bytes);

  static native void free(long block);

  static native void writeBytes(long target, byte[] bytes);

  static native void writeLongs(long target, long[] longs);

  private static native byte[] readText(long text);

  static native long[] readLongs(long source, int count);

  /** Of a direct buffer's first byte, whatever its position. */
  static native long addressOf(ByteBuffer buffer);

  /** From the path unless it is 0, or else the descriptor unless it is -1, or else the data. */
  static native long loadModel(
      long path,
      long data,
      int descriptor,
      long offset,
      long size,
      long device,
      long precision,
      int threads,
      long memoryLimit,
      boolean verify,
      boolean copy,
      boolean map);

  static native void freeModel(long model);

  /** Its name, kind, type, rank, shape, dimensions' names and whether it is optional; or null. */
  static native long[] describeValue(long model, boolean isOutput, int index);

  /** A key and its value, or null past the last. */
  static native long[] metadataEntry(long model, int index);

  static native long hostBytes(long model);

  static native long createSession(long model, long stateInputs, long stateOutputs, int stateCount);

  static native void freeSession(long session);

  static native void setTimeout(long session, double seconds);

  static native void releaseMemory(long session);

  /** Polls {@code owner.shouldStop} meanwhile. */
  static native void run(
      long session,
      Session owner,
      long inputNames,
      long inputs,
      int inputCount,
      long outputNames,
      long outputs,
      int outputCount);

  static native long wrapTensor(long data, int type, int rank, long shape);

  static native long createContainer(int kind, long items, int count);

  static native void freeTensor(long tensor);

  /** Its kind, count of items, type, rank, shape and data. */
  static native long[] describeTensor(long tensor);

  static native long itemOf(long container, int index);

  static native void readTensor(long tensor, long target, long bytes);
}
