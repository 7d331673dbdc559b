import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import tiercel.Generation;
import tiercel.Generator;
import tiercel.Generator.Options;
import tiercel.Message;
import tiercel.Model;
import tiercel.Reply;
import tiercel.Reply.FinishReason;
import tiercel.TiercelException.Code;

/** Text generation, in a folder that test_java.py has filled. The argument names a test. */
public final class TextTest {
  private static final List<Message> CHAT =
      List.of(new Message("system", "Be brief."), new Message("user", "H\u00e9 \ud83e\udd85"));

  private TextTest() {}

  // A Generator outlives its model.
  private static Generator open() {
    try (Model model = Model.load("chat.tier", new Model.Options().threads(1))) {
      return model.newGenerator();
    }
  }

  private static Options greedy() {
    return new Options().maxTokens(40).temperature(0);
  }

  private static Reply finish(Generation started) {
    try (Generation generation = started) {
      return generation.finish();
    }
  }

  private static String read(String name) {
    try {
      return Files.readString(Path.of(name));
    } catch (IOException error) {
      throw new AssertionError(error);
    }
  }

  private static void check(String name, Reply reply) {
    ApiTest.same(read(name + ".txt"), reply.text());
    ApiTest.same(
        read(name + ".tokens"), reply.promptTokens() + " " + Arrays.toString(reply.tokens()));
  }

  static void repliesAreThoseOfPython() {
    try (Generator generator = open()) {
      Reply reply = finish(generator.start(CHAT, greedy()));
      check("greedy", reply);
      ApiTest.same(FinishReason.LENGTH, reply.finishReason());
      ApiTest.same(0, reply.cachedTokens());
      String pages = "b".repeat(150);
      finish(generator.start(pages, greedy()));
      ApiTest.same(true, finish(generator.start(pages, greedy())).cachedTokens() > 0);
      Options options = new Options().maxTokens(40).repetitionPenalty(1.3f).temperature(1.5f);
      options.topK(30).topP(0.9f).minP(0.01f).seed(1L << 40);
      check("sampled", finish(generator.start("Once", options)));
    }
  }

  static void partsJoinToTheReplyAndOutliveTheGenerator() {
    Generator generator = open();
    try (Generation generation = generator.start(CHAT, greedy())) {
      generator.close();
      StringBuilder text = new StringBuilder();
      Reply part;
      do {
        part = generation.next();
        text.append(part.text());
      } while (!part.isLast());
      ApiTest.same(read("greedy.txt"), text.toString());
    }
  }

  static void aStopStringEndsTheReply() {
    String whole = read("greedy.txt");
    int stop = whole.chars().skip(3).filter(c -> c > 0 && c < 128).findFirst().getAsInt();
    try (Generator generator = open()) {
      Reply reply = finish(generator.start(CHAT, greedy().stop("never", Character.toString(stop))));
      ApiTest.same(whole.substring(0, whole.indexOf(stop)), reply.text());
      ApiTest.same(FinishReason.STOP, reply.finishReason());
    }
  }

  static void threadsShareAGenerator() {
    try (Generator generator = open()) {
      IntStream.range(0, 16)
          .parallel()
          .forEach(i -> check("greedy", finish(generator.start(CHAT, greedy()))));
    }
  }

  static void cancelling() {
    try (Generator generator = open()) {
      // More than run at once, so the last ones wait their turn while they are cancelled.
      Options endless = new Options().temperature(0);
      List<Generation> all =
          IntStream.range(0, 300).mapToObj(i -> generator.start(CHAT, endless)).toList();
      all.get(299).cancel();
      ApiTest.fails(Code.CANCELLED, "", all.get(299)::finish);
      Thread.currentThread().interrupt();
      ApiTest.fails(Code.CANCELLED, "", all.get(298)::next);
      ApiTest.same(true, Thread.interrupted());
      all.forEach(Generation::close);
      check("greedy", finish(generator.start(CHAT, greedy())));
    }
  }

  private static WeakReference<ByteBuffer> startAndDrop(boolean closes) throws IOException {
    byte[] bytes = Files.readAllBytes(Path.of("chat.tier"));
    ByteBuffer file = ByteBuffer.allocateDirect(bytes.length).put(bytes).flip();
    try (Model model = Model.load(file, new Model.Options().threads(1));
        Generator generator = model.newGenerator()) {
      Generation generation = generator.start(CHAT, greedy());
      if (closes) generation.close();
    }
    return new WeakReference<>(file);
  }

  static void aDroppedGenerationKeepsItsFile() throws IOException {
    WeakReference<ByteBuffer> open = startAndDrop(false);
    WeakReference<ByteBuffer> closed = startAndDrop(true);
    System.gc();
    ApiTest.same(false, open.refersTo(null));
    ApiTest.same(true, closed.refersTo(null));
  }

  static void wrongAndClosedArguments() {
    try (Model model = Model.load("sum.tier")) {
      ApiTest.fails(Code.UNSUPPORTED, "language model", model::newGenerator);
      ApiTest.fails(IllegalArgumentException.class, "negative", () -> model.newGenerator(-1));
    }
    Generator generator = open();
    String tooLong = "a".repeat(generator.contextLength() + 1);
    ApiTest.fails(Code.INVALID_ARGUMENT, "context", () -> generator.start(tooLong, greedy()));
    ApiTest.fails(Code.INVALID_ARGUMENT, "top_p", () -> generator.start("a", greedy().topP(2)));
    ApiTest.fails(Code.INVALID_ARGUMENT, "-1", () -> generator.start("a", greedy().maxTokens(-1)));
    ApiTest.fails(IllegalArgumentException.class, "NUL", () -> generator.start("\0", greedy()));
    ApiTest.fails(NullPointerException.class, "", () -> generator.start("a", null));

    Generation generation = generator.start("a", greedy());
    for (int i = 0; i < 2; ++i) {
      generation.close();
      generator.close();
    }
    generation.cancel();
    ApiTest.fails(IllegalStateException.class, "closed", generation::next);
    ApiTest.fails(IllegalStateException.class, "closed", () -> generator.start("a", greedy()));
  }

  static void withoutText() {
    ApiTest.fails(Code.UNSUPPORTED, "TIERCEL_TEXT", TextTest::open);
  }

  public static void main(String[] arguments) throws Exception {
    TextTest.class.getDeclaredMethod(arguments[0]).invoke(null);
  }
}
