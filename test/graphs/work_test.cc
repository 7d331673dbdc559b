// How the optimizer's work grows. The unit is a basic block, which unlike a second does not depend
// on the machine, and unlike a rewrite counts the scans that find nothing.

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <iostream>
#include <string>

#include "graph/optimizer.h"
#include "graph/passes/driver.h"
#include "graph/testing/script_builder.h"

namespace {
int64_t blocks_run = 0;
}  // namespace

// The compiler calls this in each basic block of the sources that BUILD lists.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::no_sanitize_coverage]] void __sanitizer_cov_trace_pc() { ++blocks_run; }

namespace tiercel::graph {
namespace {

constexpr const char* kConvLayer = R"(
    y = Conv(Transpose(x, permutation = [0, 2, 3, 1]), f32[4, 1, 1, 4])
    y = Max(Mul(Transpose(y, permutation = [0, 3, 1, 2]), f32[4, 1, 1]), 0)
    x = Reshape(Add(x, y), [dim(x, 0), -1, 6, 6]))";
constexpr const char* kEncoderLayer = R"(
    k = Transpose(MatMul(x, f32[6, 6]), permutation = [0, 1, 3, 2])
    p = Softmax(Mul(MatMul(MatMul(x, f32[6, 6]), k), 0.4), axis = 3)
    x = Add(x, MatMul(p, MatMul(x, f32[6, 6])))
    x = Div(x, Sqrt(Add(Reduce(Pow(x, 2), [-1], kind = mean, keep_dims = true), 0.01))))";
constexpr const char* kElementwiseLayer = "\nx = Tanh(Add(Mul(x, 0.5), f32[6]))";

// Lookups in ordered maps add a few percent.
constexpr double kMostGrowth = 1.15;

// The work for each layer of a deep graph, over that of one a tenth as deep.
double Growth(const char* layer, const std::function<Status(Graph&)>& optimize) {
  const auto per_layer = [&](int layers) {
    std::string text = "x = input(f32[n, 4, 6, 6])";
    for (int i = 0; i < layers; ++i) text += layer;
    Result<ScriptedGraph> built = BuildScript(text + "\nreturn(x)");
    blocks_run = 0;
    EXPECT_TRUE(optimize(built->graph).ok());
    return static_cast<double>(blocks_run) / layers;
  };
  const double growth = per_layer(600) / per_layer(60);
  std::cout << "the work for each layer grows " << growth << " times\n";
  return growth;
}

TEST(Optimizer, WorkGrowsLinearlyWithDepth) {
  for (const char* layer : {kConvLayer, kEncoderLayer, kElementwiseLayer}) {
    EXPECT_LT(Growth(layer, [](Graph& graph) { return Optimize(graph); }), kMostGrowth) << layer;
  }
}

bool ScanEarlierNodes(Rewriter& /*r*/, Node& node) {
  for (const Node* earlier = node.previous(); earlier != nullptr; earlier = earlier->previous()) {
    if (earlier->inputs() == node.inputs()) break;
  }
  return false;
}

TEST(Optimizer, OneQuadraticScanWouldShow) {
  const auto with_scan = [](Graph& graph) {
    const Rule scan = {"scan", ScanEarlierNodes};
    TIERCEL_TRY((Driver{graph, INT64_MAX, false, nullptr}.RunToFixedPoint({&scan, 1})));
    return Optimize(graph);
  };
  EXPECT_GT(Growth(kConvLayer, with_scan), kMostGrowth);
}

}  // namespace
}  // namespace tiercel::graph
