package tiercel;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * A loaded .tier file, which owns the weights. Threads may share it. Its memory is freed once it
 * and all its Sessions and Generators are closed, in any order.
 */
public final class Model implements AutoCloseable {
  /** How to load a model. Each setting has the meaning and the default that tiercel.h gives. */
  public static final class Options {
    private String device = "";
    private String precision = "";
    private int threads;
    private long memoryLimit;
    private boolean verifyWeights;
    private boolean copyFile;
    private boolean mapFile;

    public Options() {}

    /** "cpu", the default, or a GPU's name. */
    public Options device(String device) {
      this.device = Objects.requireNonNull(device);
      return this;
    }

    /** Such as "fp32" or "fp16". The default is the file's. */
    public Options precision(String precision) {
      this.precision = Objects.requireNonNull(precision);
      return this;
    }

    /** The default, 0, is one for each fast core. */
    public Options threads(int threads) {
      this.threads = threads;
      return this;
    }

    /** The most native memory to hold at once. The default, 0, is no limit. */
    public Options memoryLimit(long bytes) {
      if (bytes < 0) throw new IllegalArgumentException("a negative limit: " + bytes);
      this.memoryLimit = bytes;
      return this;
    }

    /** Checks all the weights on loading, rather than each when it is first used. */
    public Options verifyWeights(boolean verify) {
      this.verifyWeights = verify;
      return this;
    }

    /** Reads the whole file on loading, and never needs it again. */
    public Options copyFile(boolean copy) {
      this.copyFile = copy;
      return this;
    }

    /** Vouches that the file cannot change, as an asset cannot, so weights may be used in place. */
    public Options mapFile(boolean map) {
      this.mapFile = map;
      return this;
    }
  }

  private final List<ValueInfo> inputs;
  private final List<ValueInfo> outputs;
  private final Map<String, String> metadata = new LinkedHashMap<>();
  private long handle;
  private ByteBuffer file; // The runtime reads it later, so it must not be collected.

  private Model(
      String path, ByteBuffer file, int descriptor, long offset, long size, Options given) {
    this.file = file;
    try (Arguments arguments = new Arguments()) {
      handle =
          Native.loadModel(
              path == null ? 0 : arguments.text(path),
              file == null ? 0 : Native.addressOf(file),
              descriptor,
              offset,
              size,
              arguments.text(given.device),
              arguments.text(given.precision),
              given.threads,
              given.memoryLimit,
              given.verifyWeights,
              given.copyFile,
              given.mapFile);
    }
    inputs = describe(false);
    outputs = describe(true);
    for (int i = 0; ; ++i) {
      long[] entry = Native.metadataEntry(handle, i);
      if (entry == null) break;
      metadata.put(Native.text(entry[0]), Native.text(entry[1]));
    }
  }

  public static Model load(String path) {
    return load(path, new Options());
  }

  public static Model load(String path, Options options) {
    return new Model(Objects.requireNonNull(path), null, -1, 0, 0, options);
  }

  public static Model load(ByteBuffer file) {
    return load(file, new Options());
  }

  /**
   * Loads the file that a direct buffer holds from its position to its limit, at any address. Leave
   * those bytes alone until the model and its Sessions are closed.
   */
  public static Model load(ByteBuffer file, Options options) {
    if (!file.isDirect()) throw new IllegalArgumentException("expected a direct buffer");
    ByteBuffer bytes = file.slice();
    return new Model(null, bytes, -1, 0, bytes.remaining(), options);
  }

  /**
   * Loads a part of an open file, at any offset, such as an Android asset. A length of 0 means up
   * to the end. The caller may then close its descriptor.
   */
  public static Model load(int descriptor, long offset, long length, Options options) {
    if (descriptor < 0 || offset < 0 || length < 0) {
      throw new IllegalArgumentException("the descriptor, the offset or the length is negative");
    }
    return new Model(null, null, descriptor, offset, length, options);
  }

  public List<ValueInfo> inputs() {
    return inputs;
  }

  public List<ValueInfo> outputs() {
    return outputs;
  }

  /** That of the source model. */
  public Map<String, String> metadata() {
    return Collections.unmodifiableMap(metadata);
  }

  /** The native memory that the model and its Sessions hold now. */
  public synchronized long memoryBytes() {
    return Native.hostBytes(openHandle());
  }

  public Session newSession() {
    return newSession(Collections.<String, String>emptyMap());
  }

  /**
   * A Session with state, such as a decoder's keys. {@code state} maps inputs to outputs. The
   * Session keeps each such output, and feeds it to that input of each later run that lacks it.
   */
  public synchronized Session newSession(Map<String, String> state) {
    Map<String, String> pairs = new LinkedHashMap<>(state);
    List<String> usualOutputs = new ArrayList<>();
    for (ValueInfo output : outputs) usualOutputs.add(output.name());
    usualOutputs.removeAll(pairs.values());
    try (Arguments arguments = new Arguments()) {
      long from = arguments.texts(pairs.values());
      long to = arguments.texts(pairs.keySet());
      long session = Native.createSession(openHandle(), to, from, pairs.size());
      return new Session(session, usualOutputs, file);
    }
  }

  public Generator newGenerator() {
    return newGenerator(0);
  }

  /**
   * Generates text with a language model that was converted from a Hugging Face folder. Its cache
   * holds that many tokens, for all requests together; 0 is the default of tiercel_generator.h.
   */
  public synchronized Generator newGenerator(int cacheTokens) {
    if (cacheTokens < 0) throw new IllegalArgumentException("a negative count: " + cacheTokens);
    try {
      return new Generator(Native.createGenerator(openHandle(), cacheTokens), file);
    } catch (UnsatisfiedLinkError missing) {
      throw new TiercelException(
          TiercelException.Code.UNSUPPORTED, "this library was built without TIERCEL_TEXT");
    }
  }

  /** Its Sessions and Generators keep working. Closing again does nothing. */
  @Override
  public synchronized void close() {
    Native.freeModel(handle);
    handle = 0;
    file = null;
  }

  private long openHandle() {
    if (handle == 0) throw new IllegalStateException("the model is closed");
    return handle;
  }

  private List<ValueInfo> describe(boolean isOutput) {
    List<ValueInfo> values = new ArrayList<>();
    while (true) {
      long[] facts = Native.describeValue(handle, isOutput, values.size());
      if (facts == null) return Collections.unmodifiableList(values);
      values.add(new ValueInfo(facts));
    }
  }
}
