package tiercel.example;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Paths;

/** Names a handwritten digit: java tiercel.example.Classify digits.tier */
public final class Classify {
  private static final String SEVEN =
      "..#####." + ".....##." + ".....#.." + "..#####." + "...##..." + "...#...." + "...#...."
          + "..##....";

  private Classify() {}

  static ByteBuffer map(String path) throws IOException {
    try (FileChannel file = FileChannel.open(Paths.get(path))) {
      return file.map(FileChannel.MapMode.READ_ONLY, 0, file.size());
    }
  }

  static int classifySeven(Model model) {
    FloatBuffer image = Model.newInput(8 * 8);
    for (char pixel : SEVEN.toCharArray()) image.put(pixel == '#' ? 0 : 1);
    float[] logits = model.run(image, 1, 1, 8, 8);
    int best = 0;
    for (int i = 1; i < logits.length; ++i) {
      if (logits[i] > logits[best]) best = i;
    }
    return best;
  }

  public static void main(String[] arguments) throws IOException {
    try (Model model = new Model(map(arguments[0]))) {
      System.out.println(classifySeven(model));
    }
  }
}
