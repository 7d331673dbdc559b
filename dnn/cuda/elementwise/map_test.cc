#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "dnn/core/narrow_types.h"
#include "dnn/cuda/testing/fixture.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::cuda::elementwise {
namespace {

using check::Case;
using check::Typed;
using enum DType;
using enum Precision;

struct QuantizedMapTest : GpuTest {
  QuantizedMapTest() : GpuTest({"map.*"}) {}
};

TEST_F(QuantizedMapTest, CastToAndFromEachFloat8) {
  std::vector<double> values = {INFINITY, -INFINITY, 464, 465, -1e30, 1e-30};
  for (int bits = 0; bits < 256; ++bits) {
    const double value = DecodeNarrow(bits, kFloat8E4M3Fn).real;
    const double tie = (value + DecodeNarrow(bits + 1, kFloat8E4M3Fn).real) / 2;
    values.insert(values.end(), {value, tie, tie * 1.0001, tie * 0.9999});
  }
  const auto cast = [&](DType from, DType to) {
    ProgramBuilder p;
    p.Cast(p.Input(0, from), to);
    return Case(NameOf(to), kFp32, MapOp{p.program()},
                {Typed(from, {std::ssize(values)}).Values(values)});
  };
  ExpectAccepted(check::Checker(device()), "map.generated",
                 {cast(kFloat32, kFloat8E4M3Fn), cast(kFloat8E4M3Fn, kFloat32)});
}

}  // namespace

}  // namespace tiercel::cuda::elementwise
