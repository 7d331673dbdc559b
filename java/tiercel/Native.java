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

  static native byte[] readBytes(long source, int count);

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

  // Only a library that was built with TIERCEL_TEXT has the rest.

  static native long createGenerator(long model, long cacheTokens);

  static native void freeGenerator(long generator);

  static native int contextLength(long generator);

  /** From the text unless it is 0, or else the messages. A setting is an address, or 0 if unset. */
  static native long startGeneration(
      long generator,
      long text,
      long roles,
      long contents,
      int messageCount,
      long maxTokens,
      long repetitionPenalty,
      long temperature,
      long topK,
      long topP,
      long minP,
      long seed,
      long stops,
      int stopCount);

  /** Text, bytes of text, tokens, count of tokens, prompt's length, cached length and ending. */
  static native long[] readReply(long generation, double seconds, boolean whole);

  static native void cancelGeneration(long generation);

  static native void freeGeneration(long generation);
}
