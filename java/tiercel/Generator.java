package tiercel;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;

/**
 * Generates text, and keeps the KV cache for that. Threads may share it, and their requests are
 * computed together. Its memory is freed once it and all its Generations are closed, in any order.
 */
public final class Generator implements AutoCloseable {
  /** How to write a reply. A rule of sampling that is not set is the model's own. */
  public static final class Options {
    private Integer maxTokens;
    private Float repetitionPenalty;
    private Float temperature;
    private Integer topK;
    private Float topP;
    private Float minP;
    private Long seed;
    private List<String> stop = Collections.emptyList();

    public Options() {}

    /** The reply's limit. By default it ends where the context does. */
    public Options maxTokens(int maxTokens) {
      this.maxTokens = maxTokens;
      return this;
    }

    /** On the tokens of the prompt and the reply. 1 is none. */
    public Options repetitionPenalty(float repetitionPenalty) {
      this.repetitionPenalty = repetitionPenalty;
      return this;
    }

    /** 0 always takes the likeliest token. */
    public Options temperature(float temperature) {
      this.temperature = temperature;
      return this;
    }

    /** 0 is no limit. */
    public Options topK(int topK) {
      this.topK = topK;
      return this;
    }

    public Options topP(float topP) {
      this.topP = topP;
      return this;
    }

    public Options minP(float minP) {
      this.minP = minP;
      return this;
    }

    /** By default each request gets a new one. */
    public Options seed(long seed) {
      this.seed = seed;
      return this;
    }

    /** The reply ends before the first of these. */
    public Options stop(String... strings) {
      this.stop = Arrays.asList(strings.clone());
      return this;
    }
  }

  private long handle;
  private final HeldFile file;

  Generator(long handle, ByteBuffer file) {
    this.handle = handle;
    this.file = new HeldFile(file);
  }

  /** The most tokens of a prompt and its reply together. */
  public synchronized int contextLength() {
    return Native.contextLength(openHandle());
  }

  /** Starts to write the assistant's next message, through the model's template. */
  public Generation start(List<Message> chat, Options options) {
    return start(null, chat, options);
  }

  /** Starts to continue a text, with no template. The text may spell special tokens. */
  public Generation start(String text, Options options) {
    return start(Objects.requireNonNull(text), Collections.<Message>emptyList(), options);
  }

  /** Its Generations keep working. Closing again does nothing. */
  @Override
  public synchronized void close() {
    Native.freeGenerator(handle);
    handle = 0;
    file.close();
  }

  private synchronized Generation start(String text, List<Message> chat, Options options) {
    List<String> roles = new ArrayList<>();
    List<String> contents = new ArrayList<>();
    for (Message message : chat) {
      roles.add(message.role());
      contents.add(message.content());
    }
    List<String> stop = options.stop;
    try (Arguments arguments = new Arguments()) {
      long generation =
          Native.startGeneration(
              openHandle(),
              text == null ? 0 : arguments.text(text),
              arguments.texts(roles),
              arguments.texts(contents),
              roles.size(),
              arguments.number(options.maxTokens),
              arguments.number(options.repetitionPenalty),
              arguments.number(options.temperature),
              arguments.number(options.topK),
              arguments.number(options.topP),
              arguments.number(options.minP),
              arguments.number(options.seed),
              arguments.texts(stop),
              stop.size());
      return new Generation(generation, file.copy());
    }
  }

  private long openHandle() {
    if (handle == 0) throw new IllegalStateException("the Generator is closed");
    return handle;
  }
}
