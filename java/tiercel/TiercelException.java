package tiercel;

import java.nio.charset.StandardCharsets;

/** A failure that the runtime reported. It leaves every object usable. */
public final class TiercelException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** In the order of the C API's codes. */
  public enum Code {
    /** An option, an input or a buffer is wrong. */
    INVALID_ARGUMENT,
    /** The file is damaged, or is no .tier file. */
    INVALID_MODEL,
    /** The model is valid, but this build or device cannot run it. */
    UNSUPPORTED,
    IO_ERROR,
    OUT_OF_MEMORY,
    DEVICE_ERROR,
    INTERNAL_ERROR,
    CANCELLED,
    TIMED_OUT
  }

  private final Code code;

  // native.c calls this.
  TiercelException(int code, byte[] message) {
    this(Code.values()[code - 1], new String(message, StandardCharsets.UTF_8));
  }

  TiercelException(Code code, String message) {
    super(message);
    this.code = code;
  }

  public Code code() {
    return code;
  }
}
