package tiercel.example;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.charset.StandardCharsets;

/** A model with one float32 input and one float32 output. Threads take turns to run it. */
public final class Model implements AutoCloseable {
  static {
    System.loadLibrary("tiercel_jni");
  }

  /** A failure that the runtime reported. */
  public static final class Failure extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** One of tiercel.h's error codes. */
    public final int code;

    // The message comes as bytes because JNI's own strings are not quite UTF-8.
    Failure(int code, byte[] message) {
      super(new String(message, StandardCharsets.UTF_8));
      this.code = code;
    }
  }

  // The runtime reads the weights when it needs them, so this keeps them from being collected.
  private ByteBuffer file;
  private long session;

  /**
   * Loads the .tier file that a direct buffer holds between its position and its limit, such as a
   * mapped file or Android asset. Leave its contents alone until {@link #close}.
   */
  public Model(ByteBuffer file) {
    if (!file.isDirect()) throw new IllegalArgumentException("expected a direct buffer");
    this.file = file.slice();
    session = open(this.file);
  }

  /** Returns a buffer that {@link #run} can read without a copy. */
  public static FloatBuffer newInput(int elements) {
    int bytes = Math.multiplyExact(elements, Float.BYTES);
    return ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder()).asFloatBuffer();
  }

  /** Runs the model on the whole of a buffer from {@link #newInput}, in row-major order. */
  public synchronized float[] run(FloatBuffer input, long... shape) {
    if (session == 0) throw new IllegalStateException("the model is closed");
    if (!input.isDirect() || input.order() != ByteOrder.nativeOrder()) {
      throw new IllegalArgumentException("expected a buffer from newInput");
    }
    long[] dimensions = shape.clone();
    long elements = 1;
    for (long dimension : dimensions) elements = Math.multiplyExact(elements, dimension);
    if (elements != input.capacity()) {
      throw new IllegalArgumentException(
          "expected " + elements + " elements, found " + input.capacity());
    }
    return run(session, input, dimensions);
  }

  @Override
  public synchronized void close() {
    close(session);
    session = 0;
    file = null;
  }

  private static native long open(ByteBuffer file);

  private static native float[] run(long session, FloatBuffer input, long[] shape);

  private static native void close(long session);
}
