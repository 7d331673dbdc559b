#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "dnn/core/groups.h"
#include "graph/ir/builder.h"
#include "graph/ir/printer.h"
#include "graph/ir/verifier.h"
#include "graph/testing/script_builder.h"

namespace tiercel::graph {
namespace {

using testing::HasSubstr;

class Sizing : public testing::Test {
 protected:
  Symbols symbols_;
  const Dim n_ = symbols_.NewInput("n");
  const Dim s_ = symbols_.NewInput("s");
};

TEST_F(Sizing, EqualPolynomialsAreEqual) {
  EXPECT_EQ((n_ + 1) * (s_ - 2), s_ * n_ + s_ - n_ * 2 - 2);
  EXPECT_EQ((n_ + 3 - n_).number(), 3);
  EXPECT_NE(n_, s_);
  EXPECT_EQ(symbols_.Text(n_ * s_ * 2 - 1), "2*n*s-1");
}

TEST_F(Sizing, OverflowIsUnknownAndUnknownEqualsNothing) {
  const Dim huge = n_ * INT64_MAX * 2;
  EXPECT_TRUE(huge.unknown());
  EXPECT_TRUE((Dim(INT64_MAX) + 1).unknown());
  EXPECT_TRUE((huge * 0).unknown());
  EXPECT_NE(huge, Dim::Unknown());
  EXPECT_FALSE(symbols_.ProveDifferent(huge, 1));
}

TEST_F(Sizing, DivisionIsExactOrAnAtom) {
  EXPECT_EQ(DivideExactly(n_ * s_ * 6 + n_ * 3, n_ * 3), s_ * 2 + 1);
  EXPECT_EQ(DivideExactly(n_ * 6 + 1, 3), std::nullopt);
  EXPECT_EQ(DivideExactly(n_ * (s_ + 3) * 8, (s_ + 3) * 2), n_ * 4);
  EXPECT_EQ(DivideExactly(n_ * (s_ + 3) * 8 + n_, (s_ + 3) * 2), std::nullopt);
  EXPECT_EQ(DivideExactly(n_, 0), std::nullopt);
  EXPECT_EQ(symbols_.FloorDiv(n_ * 4 + 3, 2), n_ * 2 + 1);
  EXPECT_EQ(symbols_.FloorDiv(symbols_.FloorDiv(n_ + 1, 2) + 1, 2), symbols_.FloorDiv(n_ + 3, 4));
  EXPECT_NE(symbols_.FloorDiv(n_, 2) * 2, n_);
}

TEST_F(Sizing, ProofsUseRangesAndExtremes) {
  EXPECT_TRUE(symbols_.ProveLessEqual(symbols_.Min(n_, s_), n_));
  EXPECT_TRUE(symbols_.ProveLessEqual(s_, symbols_.Max(n_, s_)));
  EXPECT_TRUE(symbols_.ProveDifferent(n_ + 2, 1));
  EXPECT_FALSE(symbols_.ProveLessEqual(n_, s_));
  EXPECT_FALSE(symbols_.ProveLessEqual(1, n_));
}

// Builds each expression twice, over symbols and over numbers, and then gives the symbols those.
TEST(Symbols, SimplifyingNeverChangesAValue) {
  std::minstd_rand random;
  for (int trial = 0; trial < 2000; ++trial) {
    Symbols symbols;
    std::vector<Dim> general = {symbols.NewInput("n"), symbols.NewInput("s"), 2, -3, 5};
    std::vector<Dim> particular = {trial % 9, trial / 9 % 9, 2, -3, 5};
    for (int step = 0; step < 6; ++step) {
      const size_t i = random() % general.size();
      const size_t j = random() % general.size();
      const auto kind = random() % (particular[j] == 0 ? 5 : 6);
      for (std::vector<Dim>* dims : {&general, &particular}) {
        const Dim a = (*dims)[i];
        const Dim b = (*dims)[j];
        const Dim results[] = {
            a + b, a - b, a * b, symbols.Min(a, b), symbols.Max(a, b), symbols.FloorDiv(a, b)};
        dims->push_back(results[kind]);
      }
      if (symbols.ProveLessEqual(general[i], general[j])) {
        ASSERT_LE(particular[i].offset(), particular[j].offset()) << trial;
      }
    }
    for (const int i : {0, 1})
      ASSERT_TRUE(symbols.RequireEqual(general[i], particular[i], kMainScope));
    for (size_t i = 0; i < general.size(); ++i) {
      if (general[i].unknown()) continue;
      ASSERT_EQ(symbols.Resolve(general[i]).number(), particular[i].number())
          << symbols.Text(general[i]);
    }
  }
}

TEST_F(Sizing, OnlyTheMainRegionTeachesAboutInputs) {
  EXPECT_TRUE(symbols_.RequireEqual(s_, 4, kMainScope + 1));
  EXPECT_EQ(symbols_.Resolve(s_), s_);
  EXPECT_TRUE(symbols_.RequireEqual(s_ * 2, 8, kMainScope));
  EXPECT_EQ(symbols_.Resolve(n_ * s_), n_ * 4);
  EXPECT_FALSE(symbols_.RequireEqual(s_, 5, kMainScope));
}

TEST_F(Sizing, AnInputIsNeverEquatedWithWhatTheRuntimeCannotCheck) {
  EXPECT_TRUE(symbols_.RequireEqual(s_, n_ + 1, kMainScope));
  EXPECT_EQ(symbols_.Resolve(s_), s_);
}

TEST_F(Sizing, BroadcastingAllowsForASizeOfOne) {
  EXPECT_EQ(symbols_.Broadcast(n_, 4, kMainScope), Dim(4));
  EXPECT_EQ(symbols_.Text(*symbols_.Broadcast(n_, s_, kMainScope)), "broadcast[n, s]");
  EXPECT_EQ(symbols_.Resolve(n_), n_);
  EXPECT_EQ(symbols_.Broadcast(3, 4, kMainScope), std::nullopt);
}

ScriptedGraph Build(std::string_view script) {
  Result<ScriptedGraph> built = BuildScript(script);
  if (!built.ok()) throw std::runtime_error(built.status().message());
  return *std::move(built);
}

std::string ShapeOf(const std::string& expression) {
  const Result<ScriptedGraph> built = BuildScript("x = input(f32[n, s, 8]), y = " + expression);
  if (!built.ok()) return built.status().message();
  const Value* y = built->names.at("y");
  return y->has_rank() ? built->graph.symbols().Text(y->shape()) : "no rank";
}

TEST(Builder, InfersSymbolicShapes) {
  EXPECT_EQ(ShapeOf("Reshape(x, [-1, 4])"), "[2*n*s, 4]");
  EXPECT_EQ(ShapeOf("Reshape(x, [0, 0, 2, -1], mode = copy_zeros)"), "[n, s, 2, 4]");
  EXPECT_EQ(ShapeOf("Reshape(x, Concat(Slice(shape(x), [1], [2], [0], [1]), [-1]))"), "[s, 8*n]");
  EXPECT_EQ(ShapeOf("Concat(x, x, axis = 1)"), "[n, 2*s, 8]");
  EXPECT_EQ(ShapeOf("Conv(x, f32[4, 3, 8], pads_begin = [1], pads_end = [1])"), "[n, s, 4]");
  EXPECT_EQ(ShapeOf("Iota([Reduce(shape(x), [0], kind = product)])"), "[8*n*s]");
  EXPECT_EQ(ShapeOf("Neg(unranked(f32[2]))"), "no rank");
}

TEST(Builder, RefusesWhatCannotRun) {
  EXPECT_THAT(ShapeOf("Add(x, f32[3])"), HasSubstr("[n, s, 8] and [3] do not broadcast"));
  EXPECT_THAT(ShapeOf("If(true, {return(x)}, {return(i32(x))})"), HasSubstr("float32 and int32"));
  EXPECT_THAT(ShapeOf("Loop(2, true, x, {return(true)})"), HasSubstr("1 carried values"));
}

TEST(Builder, RegionsForgetOnlyTheSizesThatChange) {
  using testing::MatchesRegex;
  EXPECT_EQ(ShapeOf("Loop(3, true, x, {parameters(i, go, y), return(go, Neg(y))})"), "[n, s, 8]");
  EXPECT_THAT(
      ShapeOf("Loop(3, true, x, {parameters(i, go, y), return(go, Concat(y, x, axis = 1))})"),
      MatchesRegex(R"(\[n, n[0-9]+, 8\])"));
  EXPECT_THAT(ShapeOf("If(true, {return(x)}, {return(Concat(x, x, axis = 2))})"),
              MatchesRegex(R"(\[n, s, n[0-9]+\])"));
  EXPECT_EQ(ShapeOf("If(true, {return(x)}, {return(Reduce(x, [0]))})"), "no rank");
}

TEST(Graph, ListsTheEqualitiesThatItReliesOn) {
  const auto equalities =
      Build("return(MatMul(input(f32[n, s]), input(f32[t, n])))").graph.InputEqualities();
  ASSERT_EQ(equalities.size(), 1);
  EXPECT_THAT(equalities[0], testing::FieldsAre(1, 0, 0, 1));
}

TEST(Printer, ShowsTypesFieldsRegionsAndSources) {
  const ScriptedGraph built = Build(R"(
    x = input(f32[n, 9])
    y = Softmax(Add(x, f32[9]), axis = 1)
    z = If(input(bool[]), {return(Mul(y, 0.5))}, {return(y)})
    return(z, [1, 2]))");
  EXPECT_EQ(Print(built.graph), R"((%0: float32[n, 9], %1: bool[]) {
  %2: float32[n, 9] = Map(%0, float32[9]) program={r2=Add($0, $1); r2}  # y
  %3: float32[n, 9] = Softmax(%2) axis=1 log=false  # y
  %4: float32[n, 9] = If(%1, %3)  # z
    (%5: float32[n, 9]) {
      %6: float32[n, 9] = Map(%5, 0.5) program={r2=Mul($0, $1); r2}  # return
      return %6
    }
    (%7: float32[n, 9]) {
      return %7
    }
  return %4, <1 2>
}
)");
}

class Verifying : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(Fault(), ""); }
  Value* Named(const std::string& name) { return built_.names.at(name); }
  Node* Maker(const std::string& name) { return Named(name)->producer(); }
  std::string Fault() const {
    const Status status = Verify(built_.graph);
    return status.ok() ? "" : status.message();
  }

  ScriptedGraph built_ = Build(R"(
    x = input(f32[n, 4])
    wide = input(f32[n, 8])
    count = input(i32[n, 4])
    a = Neg(x)
    b = Exp(a)
    c = If(input(bool[]), {return(Abs(b))}, {return(b)})
    return(c, a))");
};

TEST_F(Verifying, UseBeforeDefinition) {
  built_.graph.main().Insert(Maker("b"), Maker("a"));
  EXPECT_THAT(Fault(), HasSubstr("Map 'b': a value is used before its definition"));
}

TEST_F(Verifying, UseWithoutCapture) {
  Maker("c")->regions()[0]->first()->SetInput(0, Named("a"));
  EXPECT_THAT(Fault(), HasSubstr("outside its region"));
}

TEST_F(Verifying, WrongShapeOrType) {
  Maker("b")->SetInput(0, Named("wide"));
  EXPECT_THAT(Fault(), HasSubstr("an output has the wrong shape"));
  Maker("b")->SetInput(0, Named("count"));
  EXPECT_THAT(Fault(), HasSubstr("Map 'b'"));
}

TEST_F(Verifying, RegionThatDoesNotMatchItsNode) {
  Maker("c")->regions()[1]->SetResults({});
  EXPECT_THAT(Fault(), HasSubstr("do not match its node"));
}

TEST_F(Verifying, GroupWhoseMemberIsReadElsewhere) {
  Maker("a")->group = {GroupKind::kRowsGemm, 2};
  EXPECT_THAT(Fault(), HasSubstr("do not form a chain"));
}

TEST_F(Verifying, UserThatIsNotInTheGraph) {
  built_.graph.NewNode(SoftmaxOp{}, {Named("a")}, {});
  EXPECT_THAT(Fault(), HasSubstr("a use list is stale"));
}

}  // namespace
}  // namespace tiercel::graph
