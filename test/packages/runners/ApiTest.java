import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.FutureTask;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import tiercel.ElementType;
import tiercel.Model;
import tiercel.Session;
import tiercel.Tensor;
import tiercel.TiercelException;
import tiercel.TiercelException.Code;
import tiercel.ValueInfo;

/** The Java API, in a folder that test_java.py has filled. The argument names a test. */
public final class ApiTest {
  private static final Class<?> ILLEGAL = IllegalArgumentException.class;

  private ApiTest() {}

  static void same(Object expected, Object found) {
    if (Objects.deepEquals(expected, found)) return;
    throw new AssertionError(Arrays.deepToString(new Object[] {expected, found}));
  }

  /** Expects an exception of a class, or a TiercelException with a Code. */
  static void fails(Object kind, String words, Runnable action) {
    try {
      action.run();
    } catch (RuntimeException error) {
      Object found = error instanceof TiercelException failure ? failure.code() : error.getClass();
      if (found == kind && String.valueOf(error.getMessage()).contains(words)) return;
      throw error;
    }
    throw new AssertionError("expected " + kind);
  }

  private static Tensor floats(float... values) {
    return Tensor.of(values, values.length);
  }

  // A Session outlives its model.
  private static Session open(String name) {
    try (Model model = Model.load(name + ".tier")) {
      return model.newSession();
    }
  }

  private static void checkSum(Session session) {
    var outputs = session.run(Map.of("x", floats(1, 2), "before", floats(10, 20)));
    same(List.of("total", "twice"), List.copyOf(outputs.keySet()));
    same(new float[] {22, 44}, outputs.get("twice").toFloatArray());
  }

  static void describing() {
    try (Model model = Model.load("sum.tier")) {
      ValueInfo x = model.inputs().get(0);
      same("x: FLOAT32[-1]", x.toString());
      same(new String[] {"n"}, x.dimensionNames());
      same(2, model.outputs().size());
      same("f\u00e4lcon \ud83e\udd85", model.metadata().get("bird"));
      same(true, model.memoryBytes() > 0);
    }
  }

  static void everyType() {
    try (Model model = Model.load("types.tier"); Session session = model.newSession()) {
      var inputs = new HashMap<String, Tensor>();
      for (ValueInfo input : model.inputs()) {
        Tensor tensor = Tensor.allocate(input.type(), 2);
        tensor.buffer().put((byte) 1);
        inputs.put(input.name(), tensor);
      }
      same(ElementType.values().length - 1, inputs.size());
      var respelled = Map.of("YFLOAT", "YFLOAT32", "YDOUBLE", "YFLOAT64", "YFLOAT4E2M1",
          "YFLOAT4E2M1FN", "YFLOAT8E8M0", "YFLOAT8E8M0FNU");
      session.run(inputs).forEach((name, output) -> {
        same(respelled.getOrDefault(name, name), "Y" + output.type().name().replace("_", ""));
        same(inputs.get("X" + name.substring(1)).buffer(), output.buffer());
      });
    }
  }

  static void arrays() {
    same(new long[] {1L << 40}, Tensor.of(new long[] {1L << 40}).toLongArray());
    same(new int[] {1, -2}, Tensor.of(new int[] {1, -2}, 2, 1).toIntArray());
    same(new double[] {0.1}, Tensor.of(new double[] {0.1}, 1).toDoubleArray());
    same(new boolean[] {true, false}, Tensor.of(new boolean[] {true, false}, 2).toBooleanArray());
    fails(IllegalStateException.class, "INT64", () -> floats(1).toLongArray());
  }

  static void strings() {
    try (Session session = open("twice")) {
      Tensor x = Tensor.of(new String[] {"\u00e4\ud83e\udd85", ""}, 2);
      String[] expected = {"\u00e4\ud83e\udd85\u00e4\ud83e\udd85", ""};
      same(expected, session.run(Map.of("x", x)).get("y").toStringArray());
      for (String bad : new String[] {"a\0b", "\ud83e"}) {
        fails(ILLEGAL, "NUL", () -> session.run(Map.of("x", Tensor.of(new String[] {bad}, 1))));
      }
    }
  }

  static void containers() {
    try (Session session = open("containers")) {
      Tensor list = Tensor.sequence(List.of(floats(1), floats(2, 3)));
      var outputs = session.run(Map.of("list", list, "maybe", Tensor.optional(null)));
      same(new float[] {1}, outputs.get("longer").items().get(2).toFloatArray());
      same(new boolean[] {false}, outputs.get("has").toBooleanArray());
    }
  }

  static void buffersAreShared() {
    try (Session session = open("sum")) {
      ByteBuffer memory = ByteBuffer.allocateDirect(20).order(ByteOrder.nativeOrder());
      Tensor x = Tensor.wrap(memory.limit(12).position(4), ElementType.FLOAT32, 2);
      Tensor y = Tensor.wrap(memory.limit(20).position(12), ElementType.FLOAT32, 2);
      memory.putFloat(8, 5);
      session.runInto(Map.of("x", x, "before", x), Map.of("total", y));
      same(10f, memory.getFloat(16));

      var inputs = Map.of("x", x, "before", x);
      fails(Code.INVALID_ARGUMENT, "overlaps", () -> session.runInto(inputs, Map.of("total", x)));
      var tooShort = Map.of("total", floats(1));
      fails(Code.INVALID_ARGUMENT, "total", () -> session.runInto(inputs, tooShort));
      ByteBuffer fixed = y.buffer().asReadOnlyBuffer().order(ByteOrder.nativeOrder());
      var readOnly = Map.of("total", Tensor.wrap(fixed, ElementType.FLOAT32, 2));
      fails(ILLEGAL, "writable", () -> session.runInto(inputs, readOnly));
      same(0, session.run(Map.of("x", floats(), "before", floats())).get("total").buffer().limit());
    }
  }

  static void state() {
    try (Model model = Model.load("sum.tier");
        Session session = model.newSession(Map.of("before", "total"))) {
      session.run(Map.of("x", floats(1), "before", floats(10)));
      session.releaseMemory();
      same(new float[] {26}, session.run(Map.of("x", floats(2))).get("twice").toFloatArray());
      fails(Code.INVALID_ARGUMENT, "nothing", () -> model.newSession(Map.of("before", "nothing")));
    }
  }

  // The weights are large enough to be read late, from where the asset lies.
  static void assets() throws Exception {
    byte[] file = Files.readAllBytes(Paths.get("table.tier"));
    ByteBuffer apk = ByteBuffer.allocateDirect(file.length + 10).position(3).put(file);
    byte[] padded = new byte[apk.capacity()];
    apk.get(0, padded);
    Files.write(Paths.get("apk"), padded);
    Field number = FileDescriptor.class.getDeclaredField("fd");
    number.setAccessible(true);
    for (boolean map : new boolean[] {false, true}) {
      var options = new Model.Options().mapFile(map);
      Model[] models = {Model.load(apk.limit(3 + file.length).position(3), options), null};
      try (var stream = new FileInputStream("apk")) {
        models[1] = Model.load(number.getInt(stream.getFD()), 3, file.length, options);
      }
      for (Model model : models) {
        try (model; Session session = model.newSession()) {
          var y = session.run(Map.of("i", Tensor.of(new long[] {99_999}, 1))).get("y");
          same(new float[] {99_999}, y.toFloatArray());
        }
      }
    }
  }

  static void wrongArguments() {
    fails(Code.IO_ERROR, "missing.tier", () -> Model.load("missing.tier"));
    fails(Code.INVALID_MODEL, "", () -> Model.load("sum.onnx"));
    fails(Code.INVALID_MODEL, "", () -> Model.load(ByteBuffer.allocateDirect(0)));
    fails(Code.IO_ERROR, "", () -> Model.load(1 << 20, 0, 0, new Model.Options()));
    var noThreads = new Model.Options().threads(-1);
    fails(Code.INVALID_ARGUMENT, "threads", () -> Model.load("sum.tier", noThreads));
    fails(Code.OUT_OF_MEMORY, "", () -> Model.load("sum.tier", new Model.Options().memoryLimit(1)));
    fails(ILLEGAL, "direct", () -> Model.load(ByteBuffer.allocate(64)));
    fails(ILLEGAL, "direct", () -> Tensor.wrap(ByteBuffer.allocate(1), ElementType.INT8));
    fails(ILLEGAL, "Order", () -> Tensor.wrap(ByteBuffer.allocateDirect(4), ElementType.INT32));
    fails(ILLEGAL, "2 bytes", () -> Tensor.wrap(ByteBuffer.allocateDirect(1), ElementType.INT8, 2));
    fails(ILLEGAL, "expected 6 elements", () -> Tensor.of(new float[5], 2, 3));
    fails(ILLEGAL, "negative", () -> Tensor.of(new float[4], -2, -2));
    fails(ILLEGAL, "2 GB", () -> Tensor.allocate(ElementType.INT8, 1L << 32, 1L << 32));
    try (Session session = open("sum")) {
      Tensor one = floats(1);
      fails(NullPointerException.class, "", () -> session.run(null));
      fails(Code.INVALID_ARGUMENT, "'before'", () -> session.run(Map.of("x", one)));
      var integers = Map.of("x", Tensor.of(new int[1], 1), "before", one);
      fails(Code.INVALID_ARGUMENT, "'x'", () -> session.run(integers));
      var good = Map.of("x", one, "before", one);
      fails(Code.INVALID_ARGUMENT, "nothing", () -> session.run(good, "nothing"));
      checkSum(session);
    }
  }

  static void closed() {
    Model model = Model.load("sum.tier");
    Session session = model.newSession();
    model.close();
    model.close();
    fails(IllegalStateException.class, "closed", model::newSession);
    checkSum(session);
    session.close();
    session.close();
    session.cancel();
    fails(IllegalStateException.class, "closed", () -> checkSum(session));
    fails(IllegalStateException.class, "closed", session::releaseMemory);
  }

  private static Map<String, Tensor> turns(long count) {
    return Map.of("turns", Tensor.of(new long[] {count}), "x", floats(0));
  }

  private static void stopEndlessRun(Session session, BiConsumer<Session, Thread> stop)
      throws Exception {
    Runnable run = () -> fails(Code.CANCELLED, "", () -> session.run(turns(Long.MAX_VALUE)));
    var ended = new FutureTask<Void>(run, null);
    Thread thread = new Thread(ended);
    thread.start();
    while (!ended.isDone()) {
      Thread.sleep(5);
      StackTraceElement[] calls = thread.getStackTrace();
      boolean isRunning = calls.length > 0 && calls[0].toString().contains("Native.run");
      if (isRunning) stop.accept(session, thread);
    }
    ended.get();
  }

  static void cancelling() throws Exception {
    Session session = open("loop");
    stopEndlessRun(session, (running, thread) -> running.cancel());
    stopEndlessRun(session, (running, thread) -> thread.interrupt());
    session.cancel(); // With no run in progress, it has no effect.
    same(new float[] {100_000}, session.run(turns(100_000)).get("y").toFloatArray());
    session.setTimeout(0.02);
    fails(Code.TIMED_OUT, "", () -> session.run(turns(Long.MAX_VALUE)));
    session.setTimeout(0);
    stopEndlessRun(session, (running, thread) -> running.close());
  }

  static void threadsShareASession() {
    try (Session session = open("sum")) {
      IntStream.range(0, 2000).parallel().forEach(i -> checkSum(session));
    }
  }

  public static void main(String[] arguments) throws Exception {
    ApiTest.class.getDeclaredMethod(arguments[0]).invoke(null);
  }
}
