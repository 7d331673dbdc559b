// Winograd's inner product must be as accurate as plain products, whatever the operands' scales.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <random>

#include "dnn/cpu/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/testing/prepared_case.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::cpu {

namespace emulated {
extern const InnerProductKernels kInnerProduct;
}

namespace {

constexpr int64_t kRows = 24;
constexpr int64_t kDepth = 768;
constexpr int64_t kColumns = 96;

using Matrix = std::vector<double>;
// Changes a normally distributed element, given its row and column.
using Shape = std::function<double(double, int64_t, int64_t)>;

double Same(double x, int64_t /*row*/, int64_t /*column*/) { return x; }
// From 2^-range to 2^range.
double Spread(int64_t index, int range) { return std::exp2(range * std::sin(index * index)); }

Matrix Draw(int64_t rows, int64_t columns, const Shape& shape) {
  std::mt19937 random(rows);
  std::normal_distribution<double> normal;
  Matrix matrix(rows * columns);
  for (int64_t i = 0; i < rows * columns; ++i) {
    matrix[i] = static_cast<float>(shape(normal(random), i / columns, i % columns));
  }
  return matrix;
}

std::vector<float> Multiply(const Matrix& a, const Matrix& b, bool pairs) {
  InstructionSet set = **ChooseInstructionSet(nullptr);
  if (set.inner_product == nullptr) set.inner_product = &emulated::kInnerProduct;
  if (!pairs) set.inner_product = nullptr;
  Allocator host;
  CpuDevice device(host, 1, set, Algorithms());
  const int64_t rows = std::ssize(a) / kDepth;
  const check::Case one =
      check::MatMulCase(Precision::kFp32, check::Floats({rows, kDepth}).Values(a),
                        check::Floats({kDepth, kColumns}).Values(b).Constant());
  const Result<check::Sample> sample = check::Sample::Make(one);
  PreparedCase prepared(device, *sample);
  EXPECT_TRUE(prepared.Run().ok());
  std::vector<float> c(rows * kColumns);
  std::memcpy(c.data(), prepared.output().data(), c.size() * sizeof(float));
  return c;
}

// The largest relative error of a row, and of a column.
std::pair<double, double> WorstErrors(const Matrix& a, const Matrix& b, bool pairs) {
  const std::vector<float> c = Multiply(a, b, pairs);
  std::vector<double> errors(kRows + kColumns);
  std::vector<double> norms(kRows + kColumns);
  for (int64_t i = 0; i < kRows; ++i) {
    for (int64_t j = 0; j < kColumns; ++j) {
      double exact = 0;
      for (int64_t k = 0; k < kDepth; ++k) exact += a[i * kDepth + k] * b[k * kColumns + j];
      EXPECT_TRUE(std::isfinite(c[i * kColumns + j]));
      for (const int64_t line : {i, kRows + j}) {
        errors[line] += std::pow(c[i * kColumns + j] - exact, 2);
        norms[line] += exact * exact;
      }
    }
  }
  for (size_t i = 0; i < errors.size(); ++i) {
    if (errors[i] != 0) errors[i] = std::sqrt(errors[i] / norms[i]);
  }
  return {std::ranges::max(std::span(errors).first(kRows)),
          std::ranges::max(std::span(errors).last(kColumns))};
}

void ExpectAsAccurate(const Shape& left, const Shape& right) {
  const Matrix a = Draw(kRows, kDepth, left);
  const Matrix b = Draw(kDepth, kColumns, right);
  const auto [row, column] = WorstErrors(a, b, true);
  const auto [plain_row, plain_column] = WorstErrors(a, b, false);
  EXPECT_LE(row, 2 * plain_row);
  EXPECT_LE(column, 2 * plain_column);
}

TEST(InnerProductTest, IsAccurateOnOrdinaryOperands) {
  ExpectAsAccurate(Same, Same);
  ExpectAsAccurate([](double x, auto, auto) { return std::max(x, 0.0); }, Same);
  ExpectAsAccurate([](double x, auto, auto) { return 5 + x; }, Same);
  ExpectAsAccurate(Same, [](double x, auto, auto) { return 5 + x; });
}

TEST(InnerProductTest, IsAccurateWhateverTheScalesOfRowsAndColumns) {
  for (const double scale : {32.0, 1e-18, 1e18, 1e-30, 1e30}) {
    SCOPED_TRACE(scale);
    const Shape larger = [=](double x, auto, auto) { return x * scale; };
    ExpectAsAccurate(larger, Same);
    ExpectAsAccurate(Same, larger);
    ExpectAsAccurate(larger, [=](double x, auto, auto) { return x / scale; });
  }
  ExpectAsAccurate([](double x, auto i, auto) { return x * Spread(i, 40); },
                   [](double x, auto, auto j) { return x * Spread(j, 40); });
}

TEST(InnerProductTest, IsAccurateWhereLargeElementsMeetSmallWeights) {
  for (const int range : {1, 2, 3, 6, 20}) {
    SCOPED_TRACE(range);
    ExpectAsAccurate([=](double x, auto, auto k) { return x * Spread(k, range); },
                     [=](double x, auto k, auto) { return x / Spread(k, range); });
  }
}

TEST(InnerProductTest, IsAccurateBesideOutliers) {
  for (const double size : {10.0, 50.0, 300.0, 1e6}) {
    SCOPED_TRACE(size);
    const Shape outlier = [=](double x, auto, auto k) { return k == 100 ? size : x; };
    ExpectAsAccurate(outlier, Same);
    ExpectAsAccurate(outlier, [](double x, auto k, auto j) { return k == 100 && j % 2 ? 0 : x; });
    ExpectAsAccurate(Same, [=](double x, auto k, auto j) { return k == j ? size : x; });
  }
}

TEST(InnerProductTest, IsAccurateWhereSomeColumnsHardlyReadARowsLargeElements) {
  for (const double faint : {1e-5, 0.02, 0.05}) {
    for (const int64_t columns : {int64_t{1}, kColumns / 2}) {
      SCOPED_TRACE(testing::Message() << faint << " in " << columns);
      ExpectAsAccurate(
          [=](double x, auto, auto k) { return k % 2 ? faint * x : x; },
          [=](double x, auto k, auto j) { return (j < columns) == (k % 2) ? x : faint * x; });
    }
  }
}

TEST(InnerProductTest, KeepsZerosAndSelectionsExact) {
  const Matrix a = Draw(kRows, kDepth, [](double x, auto i, auto k) {
    return i == 3 ? 0 : i != 4 ? x : k == 1 ? -1e37 : 1e-25 * x;
  });
  const std::vector<float> zeros = Multiply(
      a, Draw(kDepth, kColumns, [](double x, auto, auto j) { return j == 5 ? 0 : x; }), true);
  const std::vector<float> picks = Multiply(
      a, Draw(kDepth, kColumns, [](double, auto k, auto j) { return k == 8 * j ? 1 : 0; }), true);
  for (int64_t i = 0; i < kRows; ++i) {
    for (int64_t j = 0; j < kColumns; ++j) {
      EXPECT_EQ(zeros[i * kColumns + j] == 0, i == 3 || j == 5);
      EXPECT_EQ(picks[i * kColumns + j], a[i * kDepth + 8 * j]);
    }
  }
}

TEST(InnerProductTest, GivesARowTheSameBitsWhateverItsNeighbours) {
  const Matrix a =
      Draw(kRows, kDepth, [](double x, auto i, auto k) { return i % 3 == k ? 1e4 * i : x; });
  const Matrix b = Draw(kDepth, kColumns, Same);
  const std::vector<float> together = Multiply(a, b, true);
  for (const int64_t i : {0, 1, 23}) {
    const std::vector<float> alone = Multiply({&a[i * kDepth], &a[i * kDepth] + kDepth}, b, true);
    EXPECT_TRUE(std::ranges::equal(alone, std::span(together).subspan(i * kColumns, kColumns)));
  }
}

#ifdef __x86_64__
// Or the tests above would show nothing.
TEST(InnerProductTest, RoundsOtherwiseThanPlainProducts) {
  const Matrix a = Draw(kRows, kDepth, Same);
  const Matrix b = Draw(kDepth, kColumns, Same);
  // A column of mostly zeros keeps its whole panel from being paired.
  Matrix unpaired = b;
  for (int64_t k = 0; k < kDepth; k += 2) unpaired[k * kColumns + 1] = 0;
  const auto first = [&](const Matrix& weights) {
    const std::vector<float> c = Multiply(a, weights, true);
    return std::vector(c.begin() + 2, c.begin() + 32);
  };
  EXPECT_NE(first(b), first(unpaired));
}
#endif

}  // namespace
}  // namespace tiercel::cpu
