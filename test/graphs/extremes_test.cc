// Graphs whose values are extreme on purpose. They are no cases, since the generator would spread
// those values everywhere, and no difference in them is excused.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "dnn/core/elements.h"
#include "graph/testing/comparison.h"
#include "graph/testing/script_builder.h"
#include "test/graphs/compiled.h"
#include "test/graphs/judge.h"

namespace tiercel::graph {
namespace {

ScriptedGraph Optimized(const std::string& text) {
  Result<ScriptedGraph> built = BuildScript(text);
  if (!built.ok()) throw std::runtime_error(built.status().message());
  EXPECT_TRUE(Optimize(built->graph, {.disabled_rules = {}, .verify_each_step = true}).ok());
  return *std::move(built);
}

// What a GPU does under fp16 to the weights of the steps that are not marked.
Tensors RunWithHalfWeights(ScriptedGraph& built) {
  for (Node* node : built.graph.main().nodes()) {
    if (EpilogueOf(node->op()) == nullptr || node->keep_fp32) continue;
    std::vector<Value*> inputs = node->inputs();
    for (Value*& x : std::span(inputs).first(kFirstEpilogueOperand)) {
      if (!x->is_constant() || x->type() != DType::kFloat32) continue;
      const auto* first = reinterpret_cast<const float*>(x->data());
      std::vector<float> rounded(first, first + x->byte_size() / sizeof(float));
      for (float& element : rounded) element = HalfToFloat(FloatToHalf(element));
      x = built.graph.Constant(x->type(), *x->fixed_shape(), AdoptBytes(std::move(rounded)));
    }
    node->SetInputs(inputs);
  }
  return *Interpret(built.graph, built.MakeInputs());
}

double WorstRelativeError(const reference::HostTensor& expected,
                          const reference::HostTensor& found) {
  double worst = 0;
  for (int64_t i = 0; i < ElementCount(expected.shape); ++i) {
    const double ratio = LoadScalar(found.bytes.data(), found.type, i).real /
                         LoadScalar(expected.bytes.data(), expected.type, i).real;
    worst = std::isfinite(ratio) ? std::max(worst, std::abs(ratio - 1)) : INFINITY;
  }
  return worst;
}

TEST(Extremes, AConstantThatRoundsStaysWhereItIsWritten) {
  const std::string start = R"(
      x = input(f32[n, 8], -4, 4)
      m = MatMul(x, f32[8, 8])
      steps = values(f32[8], 12582912, 49152, 3145728)
      )";
  for (const char* rest : {
           "return(Sub(Add(m, 12582912), 12582912))",
           "return(Add(Sub(m, 12582912), 12582912))",
           "return(Sub(Add(m, steps), steps))",
           "return(Sub(Add(Add(m, f32[8]), 12582912), 12582912))",
           "return(Sub(Add(Add(m, x), 12582912), 12582912))",
           "return(Sub(Mul(Add(m, 12582912), 0.25), 3145728))",
           "return(Sub(Add(Reshape(m, [-1, 2, 4]), 12582912), 12582912))",
           "return(Sub(Add(Conv(input(f32[n, 4, 4, 8]), f32[8, 3, 3, 8]), steps), steps))",
           "return(Mul(x, Sigmoid(Sub(Add(x, 12582912), 12582912))))",
           R"(scores = Sub(Add(MatMul(x, Transpose(x, permutation = [1, 0])), 12582912), 12582912)
              return(MatMul(Softmax(Mul(scores, 0.1), axis = 1), x)))",
       }) {
    const Judgement judgement = Judge(*ParseScript(start + rest));
    EXPECT_TRUE(judgement.verdict == Verdict::kAgreed) << rest << ": " << judgement.reason;
  }
}

// All terms are positive, so that each element has a relative error.
TEST(Extremes, ScaledWeightsSurviveFloat16) {
  const std::string start = R"(
      x = input(f32[n, 8], 100, 200)
      w = between(f32[8, 8], 0.01, 0.1)
      bias = between(f32[8], 1, 2)
      image = input(f32[n, 4, 4, 8], 100, 200)
      )";
  for (const char* rest : {
           "return(Mul(MatMul(x, w), 1e-7))",
           "return(Div(MatMul(x, w), 1e7))",
           "return(Mul(Mul(MatMul(x, w), 1e-3), 1e-4))",
           "return(Mul(Add(MatMul(x, w), bias), 1e-20))",
           "return(Mul(Add(MatMul(x, w), bias), between(f32[8], 1e-8, 1e-7)))",
           "return(Max(Mul(MatMul(x, w), values(f32[8], 1, 1e-7)), 0))",
           "return(Mul(Conv(image, between(f32[4, 3, 3, 8], 0.01, 0.1)), values(f32[4], 1e-7, 1)))",
           R"(y = LocalConv(image, between(f32[1, 1, 2, 2, 2, 4, 3], 0.01, 0.1))
              return(Mul(y, values(f32[6], 1, 1, 1, 1, 1e-7, 1))))",
           "return(MatMul(x, Mul(w, 1e-7)))",
           "return(MatMul(Mul(w, 1e-7), Transpose(x, permutation = [1, 0])))",
           "return(Reduce(MatMul(x, Mul(w, 1e-7)), [1]), Reduce(MatMul(x, w), [1]))",
           "return(Mul(MatMul(x, between(f32[8, 8], 50, 100)), 5000))",
           "return(MatMul(Mul(w, 1e7), Transpose(x, permutation = [1, 0])))",
           "return(Mul(MatMul(f16(x), f16(w)), values(f16[8], 1e-5, 2e-5)))",
           "return(Mul(MatMul(input(f16[n, 8], 1e-3, 2e-3), between(f16[8, 8], 50, 100)), 5000))",
       }) {
    const Result<ScriptedGraph> written = BuildScript(start + rest);
    ASSERT_TRUE(written.ok()) << written.status().message();
    ScriptedGraph optimized = Optimized(start + rest);
    EXPECT_LT(WorstRelativeError((*Interpret(written->graph, written->MakeInputs()))[0],
                                 RunWithHalfWeights(optimized)[0]),
              2e-3)
        << rest;
  }
}

// Each step of the interpreter stores its declared type, as a GPU's does.
TEST(Extremes, Float16ScoresMayPassItsRange) {
  const std::string start = R"(
      q = input(f16[n, s, 8], 200, 300)
      k = input(f16[n, 8, t], 200, 300)
      v = input(f16[n, t, 4])
      seen = input(bool[n, 1, t])
      )";
  for (const char* scores : {
           "Div(MatMul(q, k), 2)",
           "MatMul(Mul(q, 0.5), k)",
           "Add(Mul(MatMul(q, k), 0.5), Select(seen, f16(input(f32[])), -65504))",
           "Select(seen, MatMul(q, k), -65504)",
           "Mul(Tanh(Mul(MatMul(q, k), 1e-6)), 30)",
           "Sub(MatMul(q, k), Reduce(MatMul(q, k), [2], kind = max, keep_dims = true))",
       }) {
    for (const std::string& weights :
         {"Softmax(" + std::string(scores) + ", axis = 2)",
          "f16(Softmax(Add(f32(" + std::string(scores) + "), input(f32[n, 1, t])), axis = 2))"}) {
      for (const char* results : {"MatMul(p, v)", "MatMul(p, v), p"}) {
        const std::string text = start + "p = " + weights + "\nreturn(" + results + ")";
        const Result<ScriptedGraph> written = BuildScript(text);
        ASSERT_TRUE(written.ok()) << written.status().message();
        const Tensors inputs = written->MakeInputs();
        const Tensors expected = *InterpretWide(written->graph, inputs);
        const ScriptedGraph optimized = Optimized(text);
        const Difference stored = Compare(expected, *Interpret(optimized.graph, inputs));
        EXPECT_LT(stored.size, 5e-3) << text << stored.where;
        const Difference run =
            Compare(expected, *Compiled::Load(optimized.graph, "cpu")->Run(inputs));
        EXPECT_LT(run.size, 5e-3) << text << run.where;
      }
    }
  }
}

TEST(Extremes, WhatFloat16WouldRuinIsMarked) {
  const auto marked = [](const char* text) {
    const ScriptedGraph built = Optimized(text);
    std::string names;
    for (const Node* node : built.graph.main().nodes()) {
      if (node->keep_fp32) names.append(names.empty() ? "" : " ").append(NameOf(node->op()));
    }
    return names;
  };
  EXPECT_EQ(marked(R"(scores = MatMul(input(f32[n, 8]), input(f32[8, t]))
                      return(Softmax(Exp(scores), axis = 1)))"),
            "MatMul Map");
  EXPECT_EQ(marked("return(Softmax(MatMul(input(f32[n, 8]), f32[8, 4]), axis = 1))"), "");
  EXPECT_EQ(marked("return(MatMul(Abs(Mul(input(f32[n, 8]), 1e-7)), f32[8, 4]))"), "Map MatMul");
  EXPECT_EQ(marked("return(Div(input(f32[n, 8]), 1e7))"), "Map");
  EXPECT_EQ(marked("return(Mul(input(f32[n, 8]), values(f32[8], 1, 1e-7)))"), "Map");
  EXPECT_EQ(marked("x = input(f32[n, 8])\nreturn(Add(Mul(MatMul(x, f32[8, 8]), 1e-7), x))"), "");
  EXPECT_EQ(marked("return(Gather(between(f32[9, 8], 1e-7, 2e-7), input(i64[n], 0, 8)))"),
            "Gather");
  EXPECT_EQ(marked("return(Norm(input(f32[n, 8]), between(f32[8], 1e5, 2e5), axis = 1))"), "Norm");
  EXPECT_EQ(marked(R"(x = input(f32[n, 2, 1, 4])
                      return(Attention(x, x, x, values(f32[1, 1, 2, 2], -3e38, -3e38, 0, 1))))"),
            "Attention");
  EXPECT_EQ(marked(R"(x = input(f32[n, 2, 1, 4])
                      return(Attention(x, x, x, values(f32[1, 1, 2, 2], -3e38, 0, 0, 1))))"),
            "");
}

}  // namespace
}  // namespace tiercel::graph
