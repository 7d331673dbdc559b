import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.HashMap;
import java.util.Map;
import tiercel.ElementType;
import tiercel.Model;
import tiercel.Session;
import tiercel.Tensor;

/** Runs the cases that ../cases.py describes. Their types are numbered in ElementType's order. */
public final class RunCases {
  private static ByteBuffer cases;
  private static OutputStream results;

  private RunCases() {}

  private static byte[] blob() {
    byte[] bytes = new byte[(int) cases.getLong()];
    cases.get(bytes);
    return bytes;
  }

  private static String text() {
    return new String(blob(), StandardCharsets.UTF_8);
  }

  private static Tensor readTensor() {
    ElementType type = ElementType.values()[(int) cases.getLong() - 1];
    long[] shape = new long[(int) cases.getLong()];
    for (int i = 0; i < shape.length; ++i) shape[i] = cases.getLong();
    Tensor tensor = Tensor.allocate(type, shape);
    tensor.buffer().put(blob());
    return tensor;
  }

  private static void write(long... numbers) throws IOException {
    for (long number : numbers) {
      results.write(ByteBuffer.allocate(8).order(ByteOrder.LITTLE_ENDIAN).putLong(number).array());
    }
  }

  private static void writeTensor(Tensor tensor) throws IOException {
    byte[] bytes = new byte[tensor.buffer().remaining()];
    tensor.buffer().get(bytes);
    write(tensor.type().ordinal() + 1, tensor.shape().length);
    write(tensor.shape());
    write(bytes.length);
    results.write(bytes);
  }

  public static void main(String[] arguments) throws IOException {
    cases = ByteBuffer.wrap(Files.readAllBytes(Paths.get("cases"))).order(ByteOrder.LITTLE_ENDIAN);
    results = Files.newOutputStream(Paths.get("results"));
    while (cases.hasRemaining()) {
      try (Model model = Model.load(text(), new Model.Options().precision("fp32"));
          Session session = model.newSession()) {
        Map<String, Tensor> inputs = new HashMap<>();
        for (long left = cases.getLong(); left > 0; --left) inputs.put(text(), readTensor());
        Map<String, Tensor> outputs = session.run(inputs);
        write(outputs.size());
        for (Tensor output : outputs.values()) writeTensor(output);
      }
    }
    results.close();
  }
}
