package tiercel;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/** What a {@link Generation} has written since it was last read. */
public final class Reply {
  /** In the order of the C API's reasons. */
  public enum FinishReason {
    UNFINISHED,
    /** An end-of-sequence token, or a stop string. */
    STOP,
    /** The limit on tokens, or the end of the context. */
    LENGTH
  }

  private final String text;
  private final int[] tokens;
  private final int promptTokens;
  private final int cachedTokens;
  private final FinishReason finishReason;

  Reply(long[] facts) {
    text = new String(Native.readBytes(facts[0], (int) facts[1]), StandardCharsets.UTF_8);
    tokens = new int[(int) facts[3]];
    byte[] bytes = Native.readBytes(facts[2], tokens.length * Integer.BYTES);
    ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder()).asIntBuffer().get(tokens);
    promptTokens = (int) facts[4];
    cachedTokens = (int) facts[5];
    finishReason = FinishReason.values()[(int) facts[6]];
  }

  /** Whole characters, with no special token and no stop string. It may lag behind the tokens. */
  public String text() {
    return text;
  }

  /** They include the one that ended the reply. */
  public int[] tokens() {
    return tokens.clone();
  }

  public int promptTokens() {
    return promptTokens;
  }

  /** Those of the prompt's tokens that an earlier request had computed. */
  public int cachedTokens() {
    return cachedTokens;
  }

  public FinishReason finishReason() {
    return finishReason;
  }

  public boolean isLast() {
    return finishReason != FinishReason.UNFINISHED;
  }

  boolean isEmpty() {
    return tokens.length == 0 && text.isEmpty() && !isLast();
  }
}
