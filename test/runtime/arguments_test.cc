#include <thread>

#include "test/runtime/harness.h"

namespace tiercel::test {
namespace {

using testing::HasSubstr;

// y0 = a - b and y1 = -a, on [any, 2].
class Arguments : public OnEachDevice {
 protected:
  Arguments() {
    Value* a = g.graph.AddInput("a", DType::kFloat32, {{{-1, "rows"}, {2, ""}}});
    Value* b = g.graph.AddInput("b", DType::kFloat32, {{{-1, "rows"}, {2, ""}}});
    g.Outputs({g.Apply(Opcode::kSub, {a, b}), g.Apply(Opcode::kNeg, {a})});
  }

  // The same Session must then still work.
  std::string Refusal(const NamedTensors& inputs, NamedTensors outputs = {}) {
    Session session = Start();
    std::string message =
        FailureOf(TIERCEL_INVALID_ARGUMENT, [&] { session.Run(inputs, outputs); });
    EXPECT_EQ(Read<float>(session.Run(good)[0]), Floats({5, 5}));
    return message;
  }

  const NamedTensors good = {{"b", Counting({1, 2})}, {"a", Make<float>({1, 2}, {5, 6})}};
};

TEST_P(Arguments, WrongInputsAreNamed) {
  const NamedTensor& b = good[0];
  EXPECT_EQ(Refusal({b, {"c", Counting({1, 2})}}), "the model has no input 'c'; expected 'a', 'b'");
  EXPECT_EQ(Refusal({b}), "input 'a' is missing: expected float32 of shape [rows, 2]");
  EXPECT_EQ(Refusal({b, b}), "input 'b' is given twice");
  EXPECT_EQ(Refusal({b, {"a"}}), "input 'a' is NULL");
  EXPECT_EQ(Refusal({b, {"a", Make<double>({1, 2}, {1, 2})}}),
            "input 'a': expected float32, found float64");
  EXPECT_EQ(Refusal({b, {"a", Counting({1, 3})}}),
            "input 'a': expected shape [rows, 2], found [1, 3]");
  EXPECT_EQ(Refusal({b, {"a", Counting({2})}}), "input 'a': expected shape [rows, 2], found [2]");
  EXPECT_EQ(Refusal({{"a", Counting({3, 2})}, {"b", Counting({2, 2})}}),
            "input 'b': expected dimension 0 to be 3, like dimension 0 of input 'a', found shape "
            "[2, 2]");
  float unread[2] = {};
  EXPECT_THAT(Refusal({b, {"a", Tensor::Wrap(unread, {1, 2}, {}, "cuda:5")}}),
              HasSubstr("found one on cuda:5"));
}

TEST_P(Arguments, WrongOutputsAreNamed) {
  float buffer[4] = {};
  EXPECT_EQ(Refusal(good, {{"z"}}), "the model has no output 'z'; expected 'y0', 'y1'");
  EXPECT_THAT(
      Refusal(good, {{"y0", Tensor::Wrap(buffer, {1, 1})}}),
      HasSubstr("output 'y0': expected a dense buffer of float32 [1, 2], found float32 [1, 1]"));
  EXPECT_THAT(Refusal(good, {{"y0", Tensor::Wrap(buffer, {1, 2}, {4, 2})}}), HasSubstr("strided"));
  EXPECT_EQ(Refusal(good, {{"y0", good[0].tensor}}),
            "output 'y0' overlaps an input or another output");
  EXPECT_THAT(Refusal(good, {{"y0", Tensor::Wrap(buffer, {1, 2})},
                             {"y1", Tensor::Wrap(buffer + 1, {1, 2})}}),
              HasSubstr("output 'y1' overlaps"));
}

TEST_P(Arguments, InputsMayHaveAnyStridesAndBuffersAnyAlignment) {
  alignas(16) float source[7] = {0, 1, 2, 3, 4, 5, 6};
  alignas(16) float target[6] = {9, 9, 9, 9, 9, 9};
  NamedTensors outputs = {{"y0", Tensor::Wrap(target + 1, {2, 2})}};
  Start().Run({{"a", Tensor::Wrap(source + 5, {2, 2}, {-1, -3})},
               {"b", Tensor::Wrap(source + 1, {2, 2}, {0, 0})}},
              outputs);
  EXPECT_THAT(target, testing::ElementsAre(9, 4, 1, 3, 0, 9));
}

TEST_P(Arguments, AnOwningOutputFollowsTheShape) {
  Session session = Start();
  NamedTensors outputs = {{"y1"}};
  for (const int64_t rows : {1, 300, 0, 2}) {
    session.Run({{"a", Counting({rows, 2})}, {"b", Counting({rows, 2})}}, outputs);
    EXPECT_EQ(outputs[0].tensor.shape(), Integers({rows, 2}));
  }
  EXPECT_EQ(Read<float>(outputs[0]), Floats({0, -1, -2, -3}));
}

TEST_P(Arguments, ProfilingTimesEachStepOfTheLastRun) {
  Session session = Start();
  session.SetProfiling(true);
  session.Run(good);
  ASSERT_EQ(session.steps().size(), 2);
  EXPECT_GT(session.steps()[1].milliseconds, 0);
  session.SetProfiling(false);
  session.Run(good);
  EXPECT_EQ(session.steps()[1].milliseconds, 0);
}

INSTANTIATE_TEST_SUITE_P(Devices, Arguments, testing::Values("cpu", "gpu_fp16"));

TEST(ShapeErrors, NameTheNodeAndTheInputs) {
  TestGraph g;
  Value* x = g.Input("x", {-1});
  g.builder.SetSource("pairs");
  g.Outputs({Must(g.builder.Reshape(x, {-1, 2}))});
  Session session(LoadBytes(g.Bytes()));
  EXPECT_EQ(
      FailureOf(TIERCEL_INVALID_ARGUMENT, [&] { session.Run({{"x", Counting({5})}}); }),
      "node 'pairs' (Reshape): cannot reshape [5] to [-1, 2] (the inputs were 'x' [x0] = [5])");
}

TEST(Options, AreCheckedOnLoading) {
  TestGraph g;
  g.Outputs({g.Input("x", {1})});
  const auto failure = [&](tiercel_code code, const ModelOptions& options) {
    return FailureOf(code, [&] { LoadBytes(g.Bytes(), options); });
  };
  for (const char* device : {"gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999"}) {
    EXPECT_THAT(failure(TIERCEL_INVALID_ARGUMENT, {.device = device}), HasSubstr(device));
  }
  EXPECT_THAT(failure(TIERCEL_DEVICE_ERROR, {.device = "cuda:99"}),
              HasSubstr("cannot use cuda:99"));
  EXPECT_THAT(failure(TIERCEL_INVALID_ARGUMENT, {.precision = "half"}), HasSubstr("found 'half'"));
  EXPECT_EQ(failure(TIERCEL_UNSUPPORTED, {.precision = "tf32"}), "cpu cannot compute in tf32");
  EXPECT_THAT(failure(TIERCEL_INVALID_ARGUMENT, {.threads = -1}), HasSubstr("found -1"));
}

TEST(Options, MayComeFromAnOlderOrANewerHeader) {
  TestGraph g;
  g.Outputs({g.Input("x", {1})});
  const Model model = LoadBytes(g.Bytes());
  struct {
    tiercel_session_options known;
    int64_t added;
  } options = {{sizeof(size_t), -1, nullptr}, 0};
  const auto create = [&] {
    tiercel_session* session = nullptr;
    ThrowIfError(tiercel_session_create(model.get(), &options.known, &session));
    tiercel_session_free(session);
  };
  EXPECT_NO_THROW(create());
  options.known = {sizeof(options), 0, nullptr};
  EXPECT_NO_THROW(create());
  options.added = 1;
  EXPECT_THAT(FailureOf(TIERCEL_UNSUPPORTED, create), HasSubstr("newer"));
  options.known.struct_size = 0;
  EXPECT_THAT(FailureOf(TIERCEL_INVALID_ARGUMENT, create), HasSubstr("struct_size"));
}

TEST(Threads, ShareOneModel) {
  TestGraph g;
  g.Outputs({g.Add(MatMulOp{}, {g.Input("x", {-1, 2}), g.Weights({2, 1}, {1, 1})})});
  const Model model = LoadBytes(g.Bytes());
  std::vector<std::jthread> threads;
  for (int t = 0; t < 16; ++t) {
    threads.emplace_back([&, t] {
      Session session(model);
      for (int64_t rows = 1 + t; rows < 40; ++rows) {
        EXPECT_EQ(Read<float>(session.Run({{"x", Counting({rows, 2})}})[0]).back(), 4 * rows - 3);
      }
    });
  }
}

}  // namespace
}  // namespace tiercel::test
