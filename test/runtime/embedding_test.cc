// What an application lends to the runtime, and what it can ask of it.

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <set>
#include <thread>

#include "test/runtime/harness.h"
#include "test/runtime/simulated_gpu.h"

namespace tiercel::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Embedding : public OnEachDevice {
 protected:
  // y0 = -x, through a tensor in the arena.
  void Negation() {
    Value* x = g.Input("x", {-1});
    for (int i = 0; i < 3; ++i) x = g.Apply(Opcode::kNeg, {x});
    g.Outputs({x});
  }

  // Runs "n" iterations.
  void Counter() {
    const auto body = [](Builder& b, const Values& p) {
      return Values{p[1], Must(b.Apply(Opcode::kAdd, {p[2], b.Integer(1)}))};
    };
    g.Outputs(
        Must(g.builder.Loop(g.Input("n", {}, DType::kInt64), g.builder.Scalar(DType::kBool, 1),
                            {g.builder.Integer(0)}, body)));
  }
  static NamedTensors Iterations(int64_t count) { return {{"n", Make<int64_t>({}, {count})}}; }
};

TEST_P(Embedding, OnlyTheOutputsAskedForAreComputed) {
  Value* x = g.Input("x", {2});
  Value* count = Must(g.builder.AddNode(NonZeroOp{}, {x}))->output(1);
  g.Outputs({g.Apply(Opcode::kNeg, {x}), g.Add(GatherOp{}, {x, g.Input("i", {1}, DType::kInt64)}),
             g.Add(IotaOp{}, {count})});
  Session session = Start();
  const NamedTensors inputs = {{"x", Counting({2})}, {"i", Make<int64_t>({1}, {7})}};
  for (int round = 0; round < 2; ++round) {
    NamedTensors first = {{"y0"}};
    session.Run(inputs, first);
    EXPECT_EQ(Read<float>(first[0]), Floats({0, -1}));
    EXPECT_THAT(Ops(session), testing::Each("Map"));
    NamedTensors last = {{"y2"}};
    session.Run(inputs, last);
    EXPECT_EQ(Read<int64_t>(last[0]), Integers({0}));
    EXPECT_THAT(FailureOf(TIERCEL_INVALID_ARGUMENT, [&] { session.Run(inputs); }), HasSubstr("7"));
  }
}

TEST_P(Embedding, AnEndlessLoopTimesOutAndTheSessionGoesOn) {
  Counter();
  Session session = Start();
  session.SetTimeout(0.01);
  EXPECT_THAT(FailureOf(TIERCEL_TIMED_OUT, [&] { session.Run(Iterations(INT64_MAX)); }),
              HasSubstr("0.01 s"));
  session.SetTimeout(0);
  EXPECT_THAT(Read<int64_t>(session.Run(Iterations(3))[0]), ElementsAre(3));
  FailureOf(TIERCEL_INVALID_ARGUMENT, [&] { session.SetTimeout(-1); });
}

TEST_P(Embedding, AnAsynchronousRunGivesItsResultOrIsCancelled) {
  Counter();
  Session session = Start();
  // Shared, so that its state frees the error: ThreadSanitizer cannot see the error's own count.
  const std::shared_future<NamedTensors> endless = session.RunAsync(Iterations(INT64_MAX));
  EXPECT_THAT(FailureOf(TIERCEL_INVALID_ARGUMENT, [&] { session.Run(Iterations(1)); }),
              HasSubstr("in use"));
  session.Cancel();
  FailureOf(TIERCEL_CANCELLED, [&] { endless.get(); });
  session.Cancel();
  EXPECT_THAT(Read<int64_t>(session.RunAsync(Iterations(5)).get()[0]), ElementsAre(5));
}

TEST_P(Embedding, ThePeakIsKnownBeforeTheRun) {
  Negation();
  Session session = Start();
  const size_t before = session.model().device_bytes();
  const size_t peak = session.Prepare({{"x", {100000}}});
  EXPECT_GT(peak, before + 100000 * sizeof(float));
  EXPECT_EQ(session.arena_bytes(), 0);
  const NamedTensors y = session.Run({{"x", Counting({100000})}});
  EXPECT_EQ(session.model().device_bytes(), peak);
  EXPECT_THAT(FailureOf(TIERCEL_INVALID_ARGUMENT, [&] { session.Prepare({{"x", {1, 2}}}); }),
              HasSubstr("input 'x'"));
}

TEST_P(Embedding, APeakThatDependsOnValuesIsNotGuessed) {
  Counter();
  FailureOf(TIERCEL_UNSUPPORTED, [&] { Start().Prepare({{"n", {}}}); });
}

TEST_P(Embedding, MemoryIsGivenBack) {
  Negation();
  Session session = Start();
  const size_t before = session.model().device_bytes();
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(Read<float>(session.Run({{"x", Counting({1000})}})[0])[999], -999);
    EXPECT_GT(session.model().device_bytes(), before);
    session.ReleaseMemory();
    EXPECT_EQ(session.model().device_bytes(), before);
  }
}

TEST_P(Embedding, SessionsOfTwoModelsTakeTurnsOnOneArena) {
  Negation();
  std::optional<Session> first = Start();
  Session second = Start({.share_arena_with = &*first});
  const auto work = [](Session& session, int64_t size) {
    for (int i = 0; i < 50; ++i) {
      EXPECT_EQ(Read<float>(session.Run({{"x", Counting({size + i})}})[0])[size - 1], 1 - size);
    }
  };
  std::thread other([&] { work(*first, 100); });
  work(second, 2000);
  other.join();
  EXPECT_EQ(first->arena_bytes(), second.arena_bytes());
  first.reset();
  work(second, 2040);
}

TEST_P(Embedding, AnInputWithADefaultMayBeLeftOut) {
  Value* x = g.Input("x", {2});
  g.graph.last_input().default_value = g.Weights({2}, {5, 6});
  g.graph.metadata = {{"author", "nobody"}};
  g.Outputs({g.Apply(Opcode::kNeg, {x})});
  Session session = Start();
  EXPECT_TRUE(session.model().inputs()[0].may_be_left_out);
  EXPECT_EQ(session.model().metadata().at("author"), "nobody");
  EXPECT_EQ(Read<float>(session.Run({})[0]), Floats({-5, -6}));
  EXPECT_EQ(Read<float>(session.Run({{"x", Counting({2})}})[0]), Floats({0, -1}));
}

TEST_P(Embedding, StringsAndSequencesCrossTheApi) {
  Value* words = g.graph.AddInput("words", Boxed(DType::kString), {{{-1, ""}}});
  g.graph.last_input().containers = {ValueKind::kSequence};
  Value* last = g.Add(UnboxOp{1}, {g.Add(GatherOp{}, {words, g.builder.Integer(-1)})});
  Value* doubled = g.Add(TextOp{TextFunction::kConcat}, {last, last});
  g.Outputs({doubled, g.Add(ConcatOp{},
                            {words, Must(g.builder.Unsqueeze(g.Add(BoxOp{}, {doubled}), {0}))})});
  g.graph.last_output().containers = {ValueKind::kSequence};
  Session session = Start();
  NamedTensors y;
  for (const std::string word : {"ab", "a longer one"}) {
    const Tensor items = Tensor::Container(
        TIERCEL_SEQUENCE, {Tensor::FromStrings({"x"}, {}), Tensor::FromStrings({word, ""}, {2})});
    session.Run({{"words", items}}, y);
    EXPECT_EQ(y[0].tensor.data<const char*>()[0], word + word);
    ASSERT_EQ(y[1].tensor.items().size(), 3);
    EXPECT_STREQ(y[1].tensor.items()[0].data<const char*>()[0], "x");
    EXPECT_EQ(y[1].tensor.items()[2].shape(), Integers({2}));
  }
  const Tensor numbers = Tensor::Container(TIERCEL_SEQUENCE, {Counting({1})});
  EXPECT_THAT(FailureOf(TIERCEL_INVALID_ARGUMENT, [&] { session.Run({{"words", numbers}}); }),
              HasSubstr("input 'words': item 0: expected string, found float32"));
  EXPECT_THAT(FailureOf(TIERCEL_INVALID_ARGUMENT, [&] { session.Run({{"words", Counting({1})}}); }),
              HasSubstr("expected a sequence, found a tensor"));
}

TEST_P(Embedding, ALoopFreesTheItemsAndStringsThatItDrops) {
  Value* item = g.Add(BoxOp{}, {g.Input("x", {-1})});
  Value* word = g.Input("word", {}, DType::kString);
  const auto body = [&](Builder& b, const Values& p) {
    Value* x = Must(b.Add(UnboxOp{1}, {p[2]}));
    Value* next = Must(b.Apply(Opcode::kAdd, {x, b.Scalar(DType::kFloat32, 1)}));
    Value* digits = Must(b.Add(TextOp{TextFunction::kFormat}, {p[0]}));
    Value* text = Must(b.Add(TextOp{TextFunction::kConcat}, {word, digits}));
    // The last string is reached only through a handle, and the digits only through the scan.
    return Values{p[1], Must(b.Add(BoxOp{}, {next})), Must(b.Add(BoxOp{}, {text})), digits};
  };
  const Values last =
      Must(g.builder.Loop(g.Input("n", {}, DType::kInt64), g.builder.Scalar(DType::kBool, 1),
                          {item, g.Add(BoxOp{}, {word})}, body));
  g.Outputs({g.Add(UnboxOp{1}, {last[0]}), g.Add(UnboxOp{0}, {last[1]}), last[2],
             g.Add(UnboxOp{1}, {item})});
  Session session = Start();
  constexpr int64_t kIterations = 200;
  const std::string long_word(100'000, 'w');
  const NamedTensors y = session.Run({{"x", Make({40'000}, Floats(40'000, 0))},
                                      {"word", Tensor::FromStrings({long_word}, {})},
                                      Iterations(kIterations)[0]});
  EXPECT_EQ(Read<float>(y[0]), Floats(40'000, kIterations));
  EXPECT_EQ(y[1].tensor.data<const char*>()[0], long_word + "199");
  for (int64_t i = 0; i < kIterations; ++i) {
    ASSERT_EQ(y[2].tensor.data<const char*>()[i], std::to_string(i));
  }
  EXPECT_EQ(Read<float>(y[3]), Floats(40'000, 0));
  // They would take 32 MB and 20 MB.
  EXPECT_LT(session.model().device_bytes(), 3'000'000);
  EXPECT_LT(session.model().host_bytes(), 3'000'000);
}

TEST_P(Embedding, ASeededSeriesGoesOnAtNewShapesAndAfterMemoryIsGivenBack) {
  g.Outputs({g.Add(RandomOp{.seed = 5}, {Must(g.builder.ShapeOf(g.Input("x", {-1})))})});
  const auto firsts = [&](int64_t growth, uint64_t series) {
    Session session = Start({.random_series = series});
    Floats draws;
    for (int64_t run = 0; run < 4; ++run) {
      if (run == 2 && growth != 0) session.ReleaseMemory();
      draws.push_back(Read<float>(session.Run({{"x", Counting({1 + run * growth})}})[0])[0]);
    }
    return draws;
  };
  const Floats steady = firsts(0, 0);
  EXPECT_EQ(std::set(steady.begin(), steady.end()).size(), 4);
  EXPECT_EQ(firsts(1, 0), steady);
  EXPECT_NE(firsts(0, 1), steady);
}

INSTANTIATE_TEST_SUITE_P(Devices, Embedding, testing::Values("cpu", "gpu_fp32", "gpu_fp16"));

std::string Doubler() {
  TestGraph g;
  Value* x = g.Input("x", {-1});
  g.Outputs({g.Apply(Opcode::kAdd, {x, x})});
  return g.Bytes();
}

TEST(Lending, AModelLoadsFromThePartOfAFileThatHoldsIt) {
  const std::string bytes = Doubler();
  const std::string path = testing::TempDir() + "archive";
  for (const size_t offset : {0, 64, 4099}) {
    std::ofstream(path) << std::string(offset, 'a') << bytes << "trailer";
    const int descriptor = open(path.c_str(), O_RDONLY);
    Session session(Model::LoadDescriptor(descriptor, offset, bytes.size()));
    EXPECT_THAT(FailureOf(TIERCEL_INVALID_ARGUMENT,
                          [&] { Model::LoadDescriptor(descriptor, offset + 8, bytes.size()); }),
                HasSubstr("found a file of only"));
    close(descriptor);
    EXPECT_EQ(Read<float>(session.Run({{"x", Counting({2})}})[0]), Floats({0, 2}));
  }
  FailureOf(TIERCEL_IO_ERROR, [] { Model::LoadDescriptor(-1, 0, 0); });
}

TEST(Lending, ACopiedFileMayBeOverwritten) {
  const std::string path = testing::TempDir() + "copied.tier";
  std::ofstream(path) << Doubler();
  Session session(Model::Load(path, {.copy_file = true}));
  std::ofstream(path) << "";
  EXPECT_EQ(Read<float>(session.Run({{"x", Counting({2})}})[0]), Floats({0, 2}));
}

TEST(Lending, TheCallersThreadsDoTheWork) {
  std::atomic<int> jobs = 0;
  const tiercel_thread_pool pool = {
      &jobs, [](void* context, int32_t count, void (*task)(void*, int32_t), void* task_context) {
        ++*static_cast<std::atomic<int>*>(context);
        std::vector<std::jthread> threads;
        for (int32_t i = count - 1; i >= 0; --i) threads.emplace_back(task, task_context, i);
      }};
  constexpr int64_t kSize = 1 << 20;
  Session session(LoadBytes(Doubler(), {.threads = 3, .thread_pool = &pool}));
  const Floats y = Read<float>(session.Run({{"x", Counting({kSize})}})[0]);
  EXPECT_GT(jobs, 0);
  for (int64_t i = 0; i < kSize; i += 997) ASSERT_EQ(y[i], 2 * i);
}

TEST(Lending, TheLogHearsOfSlowKernels) {
  TestGraph g;
  g.builder.SetSource("determinant");
  g.Outputs({g.Add(DetOp{}, {g.Input("x", {2, 2})})});
  Names warnings;
  const auto log = [&](tiercel_log_level level, const char* message) {
    if (level == TIERCEL_LOG_WARNING) warnings.emplace_back(message);
  };
  Session(LoadBytes(g.Bytes(), {.log = log})).Run({{"x", Counting({2, 2})}});
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("'determinant'")));
}

// Repeats its input "times" times.
class CustomOperators : public testing::Test {
 protected:
  CustomOperators() {
    const Integers names = {g.graph.InternString("times")};
    const Integers float_list = {1};
    g.builder.SetSource("mine");
    Value* y =
        g.Add(CustomOp{g.graph.InternString("com.example.Repeat"), names, float_list, float_list},
              {g.Input("x", {-1}), g.builder.Integer(2)});
    g.Outputs({g.Apply(Opcode::kNeg, {y})});
  }

  static void Repeat(const OperatorCall& call) {
    const Tensor x = call.input(0);
    const int64_t times = *call.attribute("times").data<int64_t>();
    const Tensor y = call.MakeOutput(0, {times * x.shape()[0]});
    for (size_t i = 0; i < y.element_count(); ++i)
      y.data<float>()[i] = x.data<float>()[i % x.element_count()];
  }

  static void ExpectRepetition(Model model) {
    const Floats values = {1, 2, 3};
    Session session(std::move(model));
    EXPECT_EQ(Read<float>(session.Run({{"x", Tensor::Wrap(&values[2], {2}, {-2})}})[0]),
              Floats({-3, -1, -3, -1}));
  }

  std::string FailureWith(tiercel_code code, const std::function<void(const OperatorCall&)>& run) {
    return FailureOf(code, [&] {
      ExpectRepetition(LoadBytes(g.Bytes(), {.operators = {{"com.example.Repeat", run}}}));
    });
  }

  TestGraph g;
};

TEST_F(CustomOperators, RunOnTheCpu) {
  ExpectRepetition(LoadBytes(g.Bytes(), {.operators = {{"com.example.Repeat", Repeat}}}));
}

TEST_F(CustomOperators, RunOnTheHostInsideAGpuModel) {
  const tiercel_operator op = {sizeof(op), "com.example.Repeat", nullptr,
                               [](void*, tiercel_call* call) -> tiercel_error* {
                                 Repeat(OperatorCall(call));
                                 return nullptr;
                               },
                               nullptr};
  const tiercel_operator* list[] = {&op};
  ExpectRepetition(Model(Must(LoadSimulated(g.Bytes(), Precision::kFp16, list))));
}

TEST_F(CustomOperators, MustBeRegistered) {
  EXPECT_THAT(FailureOf(TIERCEL_UNSUPPORTED, [&] { LoadBytes(g.Bytes()); }),
              HasSubstr("node 'mine': expected the custom operator com.example.Repeat"));
}

TEST_F(CustomOperators, ReportTheirMistakes) {
  EXPECT_THAT(FailureWith(TIERCEL_INVALID_ARGUMENT, [](const OperatorCall&) {}),
              HasSubstr("did not make output 0"));
  EXPECT_THAT(FailureWith(TIERCEL_INVALID_ARGUMENT,
                          [](const OperatorCall& call) { call.MakeOutput(0, {}); }),
              HasSubstr("rank 1"));
  EXPECT_THAT(FailureWith(TIERCEL_INTERNAL_ERROR,
                          [](const OperatorCall&) { throw std::logic_error("broken"); }),
              HasSubstr("node 'mine' (Custom): com.example.Repeat: broken"));
}

}  // namespace
}  // namespace tiercel::test
