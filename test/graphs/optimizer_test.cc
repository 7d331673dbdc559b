#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <map>
#include <set>

#include "graph/ir/printer.h"
#include "graph/passes/driver.h"
#include "graph/passes/match.h"
#include "graph/testing/comparison.h"
#include "graph/testing/script_builder.h"
#include "test/graphs/cases.h"
#include "test/graphs/compiled.h"
#include "test/graphs/generator.h"
#include "test/graphs/judge.h"
#include "test/graphs/search.h"

namespace tiercel::graph {
namespace {

using testing::HasSubstr;
using Trace = std::vector<std::string_view>;

std::string Setting(const char* name, const char* usual) {
  const char* given = std::getenv(name);
  return given != nullptr ? given : usual;
}

Subject OnChosenDevice() { return {.device = Setting("TIERCEL_GRAPHS_DEVICE", "cpu")}; }

bool Holds(const std::string& expectation, const std::string& item, const Graph& graph,
           const Trace& trace) {
  const bool fired = std::ranges::count(trace, item) != 0;
  const bool printed = Print(graph).find(item) != std::string::npos;
  return (expectation == "fires" && fired) || (expectation == "spares" && !fired) ||
         (expectation == "prints" && printed) || (expectation == "lacks" && !printed) ||
         (expectation == "launches" && item == Launches(graph.main()));
}

void CheckCase(const Case& c) {
  const Judgement judgement = Judge(c.script, OnChosenDevice());
  ASSERT_TRUE(judgement.verdict == Verdict::kAgreed) << c.title << ": " << judgement.reason;
  Result<ScriptedGraph> built = BuildScript(c.script);
  Trace trace;
  ASSERT_TRUE(Optimize(built->graph, {.disabled_rules = {}, .trace = &trace}).ok());
  EXPECT_FALSE(c.expectations.empty()) << c.title;
  for (const Expr& expectation : c.expectations) {
    for (const Expr& item : expectation.items) {
      if (Holds(expectation.word, item.word, built->graph, trace)) continue;
      ADD_FAILURE() << c.title << ": expected that it " << expectation.word << " " << Text(item)
                    << "\n"
                    << Print(built->graph);
    }
  }
}

TEST(Rules, DoWhatTheCasesSay) {
  for (const Case& c : Cases()) CheckCase(c);
}

TEST(Rules, EachHasACaseAndANearMiss) {
  std::map<std::string, std::set<std::string_view>> named;
  for (const Case& c : Cases()) {
    for (const Expr& expectation : c.expectations) {
      for (const Expr& item : expectation.items) named[expectation.word].insert(item.word);
    }
  }
  const Trace all = RuleNames();
  std::set<std::string_view> rewrites(all.begin(), all.end());
  // These schedule, and leave no trace.
  rewrites.erase("order_for_memory");
  rewrites.erase("mark_groups");
  EXPECT_EQ(named["fires"], rewrites);
  EXPECT_EQ(named["spares"], rewrites);
}

constexpr const char* kLayer = "return(Max(Add(MatMul(input(f32[n, 4]), f32[4, 8]), f32[8]), 0))";

std::string LaunchesUnder(const OptimizeOptions& options) {
  Result<ScriptedGraph> built = BuildScript(kLayer);
  const Status status = Optimize(built->graph, options);
  return status.ok() ? Launches(built->graph.main()) : status.message();
}

TEST(Options, SwitchRewritesOff) {
  EXPECT_EQ(LaunchesUnder({}), "MatMul");
  EXPECT_EQ(LaunchesUnder({.disabled_rules = {"fuse_epilogue"}}), "MatMul Map");
  EXPECT_EQ(LaunchesUnder({.disabled_rules = {}, .step_limit = 1}), "MatMul Map");
  EXPECT_EQ(LaunchesUnder({.optimize = false, .disabled_rules = {}}), "MatMul Map Map");
  EXPECT_THAT(LaunchesUnder({.disabled_rules = {"fuse"}}), HasSubstr("no optimizer rule is named"));
}

// The body says what its shape is, and not the steps that read it.
TEST(Judge, AScanOfNoIterationsHasNoFreeSizes) {
  const Result<Script> script = ParseScript(R"(
      x = input(f32[n, 4])
      [last, all] = Loop(i64[], false, x, {parameters(i, go, h), return(go, h, Reduce(h, [1]))})
      return(MatMul(all, f32[4, 4])))");
  EXPECT_THAT(Judge(*script).reason, HasSubstr("[0, 0] and [4, 4]"));
  EXPECT_TRUE(Judge(*script).verdict == Verdict::kInvalid);
}

// The squares overflow float16, which the CPU never stores them in. Their mean fits.
TEST(Judge, Float16TemporariesMayBeKeptWide) {
  const Result<Script> script = ParseScript(R"(
      x = Mul(input(f16[n, 8], 280, 300), values(f16[8], 1, 0))
      return(Reduce(Mul(x, x), [1], kind = mean)))");
  const Judgement judgement = Judge(*script);
  EXPECT_TRUE(judgement.verdict == Verdict::kAgreed) << judgement.reason;
}

// These are no cases, since the generator would spread their extreme values everywhere.
TEST(RandomGraphs, OldFaultsStayMended) {
  for (const char* text : {
           "return(Add(Mul(input(f8[64]), f8[]), f8[]))",
           "return(Mul(Norm(input(f8[8, 8]), axis = 1), f8[8]))",
           "return(Mul(MatMul(input(f32[n, s, 8]), f32[8, 0]), f32[2, 0]))",
           "return(f32(MatMul(input(f8[n, 8]), f8[8, 8])))",
           "return(Norm(Select(input(bool[n, 64]), -2e38, -3e38), axis = 1))",
           R"(mask = Softmax(Select(input(bool[n, 1, s, t]), 0, -inf), axis = 1)
              scores = MatMul(input(f32[n, 2, s, 4]), input(f32[n, 2, 4, t]))
              p = Softmax(Add(scores, mask), axis = 3)
              return(MatMul(Select(Equal(p, p), p, 0), input(f32[n, 2, t, 4]))))",
           R"(mask = Select(input(bool[n, 1, s, t]), 0, -inf)
              scores = MatMul(input(f32[n, 2, s, 4]), input(f32[n, 2, 4, t]))
              p = Softmax(Add(scores, Sub(mask, mask)), axis = 3)
              return(MatMul(Select(Equal(p, p), p, 0), input(f32[n, 2, t, 4]))))",
       }) {
    const Judgement judgement = Judge(*ParseScript(text));
    EXPECT_TRUE(judgement.verdict == Verdict::kAgreed) << text << ": " << judgement.reason;
  }
}

TEST(RandomGraphs, Agree) {
  const uint64_t first = std::stoull(Setting("TIERCEL_GRAPHS_SEED", "0"));
  const uint64_t count = std::stoull(Setting("TIERCEL_GRAPHS", "3000"));
  // A GPU's context ends with its last model, and takes a third of a second to make again.
  Result<ScriptedGraph> layer = BuildScript(kLayer);
  ASSERT_TRUE(Optimize(layer->graph).ok());
  const Result<Compiled> held = Compiled::Load(layer->graph, OnChosenDevice().device);
  ASSERT_TRUE(held.ok()) << held.status().message();
  const Findings found = Search(first, count, OnChosenDevice());
  std::cout << found.Counts() << "\n";
  EXPECT_EQ(found.disagreed, 0) << found.faults;
  // 3 in 1,000 are excused and 3 in 10,000 invalid. Chance adds three standard deviations at most.
  const auto most = [&](double share) { return share * count + 3 * std::sqrt(share * count) + 1; };
  EXPECT_LE(found.unstable, most(3e-3));
  EXPECT_LE(found.invalid, most(3e-4));
}

// ---- Rules that each lack one check. ----

// Wrong for a negative factor.
bool ScaleBeforeRelu(Rewriter& r, Node& node) {
  const auto scaled = MatchWithScalar(node.output(), Opcode::kMul);
  const auto relu = MatchWithScalar(scaled ? scaled->x : nullptr, Opcode::kMax);
  if (!relu || relu->scalar != 0) return false;
  return r.Replace(node, r.Apply(Opcode::kMax, {r.Apply(Opcode::kMul, {relu->x, node.input(1)}),
                                                scaled->x->producer()->input(1)}));
}

// Wrong unless the two permutations are their own inverses.
bool CancelEqualTransposes(Rewriter& r, Node& node) {
  const Node* inner = node.As<TransposeOp>() ? MadeBy<TransposeOp>(node.input(0)) : nullptr;
  return inner != nullptr &&
         inner->As<TransposeOp>()->permutation == node.As<TransposeOp>()->permutation &&
         r.Replace(node, inner->input(0));
}

Subject Planting(Rule planted) {
  return {[planted](Graph& graph, const OptimizeOptions& options) {
    const int64_t limit = options.step_limit < 0 ? INT64_MAX : options.step_limit;
    return Driver{graph, limit, true, options.trace}.RunToFixedPoint({&planted, 1});
  }};
}

void ExpectFound(const Rule& planted) {
  const Subject subject = Planting(planted);
  for (uint64_t seed = 0; seed < 20000; ++seed) {
    const Script script = RandomGraph(seed);
    if (Judge(script, subject).verdict != Verdict::kDisagreed) continue;
    const Script small = Shrink(script, subject);
    std::cout << "seed " << seed << " finds " << planted.name << ":\n" << Text(small);
    EXPECT_EQ(FirstBadRewrite(small, subject), planted.name);
    EXPECT_LT(Text(small).size(), 200);
    return;
  }
  ADD_FAILURE() << planted.name << " was not found";
}

// Wrong always.
bool DropNegation(Rewriter& r, Node& node) {
  return PrimitiveOpcode(node) == Opcode::kNeg && r.Replace(node, node.input(0));
}

TEST(Judge, AnExcuseHoldsOnlyForItsOwnOutput) {
  const Subject subject = Planting({"drop_negation", DropNegation});
  const auto verdict = [&](const std::string& results) {
    const Result<Script> script = ParseScript(R"(
        x = input(f32[4, 4], 1, 2)
        huge = MatMul(Mul(x, 1e19), f32[4, 4])
        shaky = Sin(Mul(x, 1e7))
        fragile = Gather(f32[1], i64(Mul(Sub(x, x), 1e12)))
        return()" + results + ")");
    return Judge(*script, subject).verdict;
  };
  EXPECT_TRUE(verdict("Neg(huge), x") == Verdict::kUnstable);
  EXPECT_TRUE(verdict("Neg(shaky), x") == Verdict::kUnstable);
  EXPECT_TRUE(verdict("If(true, {return(Neg(huge))}, {return(x)})") == Verdict::kUnstable);
  for (const char* other : {"huge", "shaky", "fragile"}) {
    EXPECT_TRUE(verdict(std::string("Neg(x), ") + other) == Verdict::kDisagreed) << other;
  }
}

TEST(RandomGraphs, FindAndShrinkPlantedFaults) {
  ExpectFound({"scale_before_relu", ScaleBeforeRelu});
  ExpectFound({"cancel_equal_transposes", CancelEqualTransposes});
}

}  // namespace
}  // namespace tiercel::graph
