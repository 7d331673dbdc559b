package tiercel.example;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;

/** Tests examples/jni on the digits model, and prints "ok". */
public final class ModelTest {
  private ModelTest() {}

  private static void expect(Class<?> type, String words, Runnable action) {
    try {
      action.run();
    } catch (RuntimeException error) {
      if (type.isInstance(error) && String.valueOf(error.getMessage()).contains(words)) return;
      throw error;
    }
    throw new AssertionError("expected " + type);
  }

  public static void main(String[] arguments) throws IOException {
    // As an asset may lie in an app's package: at an address that is not aligned.
    ByteBuffer file = Classify.map(arguments[0]);
    ByteBuffer asset = ByteBuffer.allocateDirect(file.capacity() + 3).position(3);
    asset.put(file).position(3);
    Model model = new Model(asset);

    Class<?> illegal = IllegalArgumentException.class;
    expect(illegal, "direct", () -> new Model(ByteBuffer.allocate(64)));
    expect(Model.Failure.class, "", () -> new Model(asset.duplicate().limit(500)));
    expect(NullPointerException.class, "", () -> model.run(null, 1, 1, 8, 8));
    expect(illegal, "newInput", () -> model.run(FloatBuffer.allocate(64), 1, 1, 8, 8));
    expect(illegal, "expected 64 elements", () -> model.run(Model.newInput(63), 1, 1, 8, 8));
    expect(Model.Failure.class, "'input'", () -> model.run(Model.newInput(64), 8, 8));
    expect(Model.Failure.class, "", () -> model.run(Model.newInput(64), 1, 1, -8, -8));
    if (Classify.classifySeven(model) != 7) throw new AssertionError("expected a seven");

    model.close();
    model.close();
    expect(IllegalStateException.class, "closed", () -> Classify.classifySeven(model));
    System.out.println("ok");
  }
}
