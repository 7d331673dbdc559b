#include "dnn/reference/reference.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "dnn/reference/evaluate.h"
#include "dnn/testing/catalogue.h"
#include "dnn/testing/checker.h"
#include "dnn/testing/host_device.h"

namespace tiercel::reference {
namespace {

using enum DType;
using enum Opcode;
using testing::HasSubstr;
using testing::NanSensitiveDoubleNear;
using testing::Pointwise;

constexpr double kInf = INFINITY;
constexpr double kNan = NAN;

HostTensor Make(DType type, const Dims& shape, const std::vector<double>& values) {
  HostTensor tensor = {type, shape, std::vector<std::byte>(values.size() * SizeOf(type))};
  ConvertElements(values.data(), kFloat64, tensor.bytes.data(), type, std::ssize(values));
  return tensor;
}
HostTensor Floats(const Dims& shape, const std::vector<double>& values) {
  return Make(kFloat32, shape, values);
}
HostTensor List(const std::vector<double>& values, DType type = kInt64) {
  return Make(type, {std::ssize(values)}, values);
}

Result<std::vector<HostTensor>> Try(const Op& op, const std::vector<HostTensor>& inputs) {
  std::vector<TensorRef> refs;
  for (const HostTensor& input : inputs) refs.push_back(input.ref());
  return Evaluate(op, refs);
}

std::vector<double> ValuesOf(const HostTensor& tensor) {
  std::vector<double> values(ElementCount(tensor.shape));
  ConvertElements(tensor.bytes.data(), tensor.type, values.data(), kFloat64, std::ssize(values));
  return values;
}

void Expect(const Op& op, const std::vector<HostTensor>& inputs, const HostTensor& expected,
            int output = 0) {
  const auto found = Try(op, inputs);
  ASSERT_TRUE(found.ok()) << found.status().message();
  EXPECT_EQ((*found)[output].type, expected.type);
  EXPECT_EQ((*found)[output].shape, expected.shape);
  EXPECT_THAT(ValuesOf((*found)[output]),
              Pointwise(NanSensitiveDoubleNear(1e-6), ValuesOf(expected)));
}

void ExpectOpcode(Opcode opcode, DType type, const std::vector<double>& a,
                  const std::vector<double>& b, const std::vector<double>& expected) {
  SCOPED_TRACE(NameOf(opcode));
  ProgramBuilder p;
  const int x = p.Input(0, type);
  p.Apply(opcode, x, b.empty() ? 0 : p.Input(1, type));
  Expect(MapOp{p.program()}, {List(a, type), List(b.empty() ? a : b, type)},
         List(expected, p.program().back().type));
}

TEST(PackedAttention, KeepsToEachSequence) {
  // With queries of zero, a row is the mean of the values that it sees.
  const HostTensor zeros = Floats({5, 1, 1}, {0, 0, 0, 0, 0});
  const std::vector inputs = {zeros, zeros, Floats({5, 1, 1}, {8, 1, 2, 6, kNan}),
                              List({0, 1, 1, 4}, kInt32)};
  Expect(PackedAttentionOp{}, inputs, Floats({5, 1, 1}, {8, 3, 3, 3, 0}));
  Expect(PackedAttentionOp{{}, true}, inputs, Floats({5, 1, 1}, {8, 1, 1.5, 3, 0}));
  Expect(PackedAttentionOp{{1, 2}}, inputs, Floats({5, 1, 1}, {8, 1.5, 3, 4, 0}));
}

TEST(PackedAttention, CapsScores) {
  // The scores of 0 and 1000 become 0 and ln 3.
  Expect(PackedAttentionOp{{10, 0, std::log(3.0f)}},
         {Floats({2, 1, 1}, {1, 0}), Floats({2, 1, 1}, {0, 100}), Floats({2, 1, 1}, {0, 1}),
          List({0, 2}, kInt32)},
         Floats({2, 1, 1}, {0.75, 0.5}));
}

TEST(Pages, HoldKeysTransposedAndAreAttendedToInTheTablesOrder) {
  const Dims pool = {2, 1, 2, 2, 2};
  const HostTensor offsets = List({0, 2}, kInt32);
  const HostTensor lengths = List({3}, kInt32);
  const HostTensor table = Make(kInt32, {1, 3}, {1, 0, -5});
  const HostTensor pages = Make(kFloat16, pool, {3, 9, 4, 9, 7, 8, 9, 9, 9, 1, 9, 2, 9, 9, 5, 6});
  Expect(AppendPagesOp{},
         {Make(kFloat16, pool, std::vector<double>(16, 9)), Floats({2, 1, 2}, {1, 2, 3, 4}),
          Floats({2, 1, 2}, {5, 6, 7, 8}), offsets, lengths, table},
         pages);
  // The first query prefers the smallest key, and the second has no preference.
  Expect(PagedAttentionOp{{1, 2}},
         {Floats({2, 1, 2}, {0, -10, 0, 0}), pages, offsets, lengths, table},
         Floats({2, 1, 2}, {5, 6, 6, 7}));
}

TEST(ExpertMatMul, MultipliesByTheChosen) {
  Expect(ExpertMatMulOp{},
         {Floats({1, 1, 2}, {1, 10}), Floats({3, 2, 1}, {1, 2, kNan, kNan, 3, 4}),
          Make(kInt64, {1, 2}, {2, 0})},
         Floats({1, 2, 1}, {43, 21}));
}

TEST(Recurrent, RunsEachWayWithinEachLength) {
  const std::vector<HostTensor> inputs = {Floats({3, 1, 2, 1}, {1, 1, -9, 2, kNan, kNan}),
                                          Floats({2, 1, 1}, {2, 3}), Floats({2, 1}, {0.5, 0}),
                                          Floats({1, 2, 1, 1}, {1, 10}), List({2}, kInt32)};
  const RecurrentOp op = {RecurrentCell::kRelu};
  Expect(op, inputs, Floats({3, 1, 2, 1}, {3.5, 97, 0, 32, 0, 0}));
  Expect(op, inputs, Floats({1, 2, 1, 1}, {0, 97}), 1);
}

TEST(Recurrent, GatesItsStates) {
  const double quarter = -std::log(3);  // Before the sigmoid.
  Expect(RecurrentOp{RecurrentCell::kGru},
         {Floats({1, 1, 1, 3}, {quarter, 0, -2}), Floats({1, 3, 1}, {0, 0, 2}),
          Floats({1, 3}, {0, 0, 1}), Floats({1, 1, 1, 1}, {2})},
         Floats({1, 1, 1, 1}, {0.75 * std::tanh(0.5) + 0.5}));
  const double memory = 0.75 * 4 + 0.25 * std::tanh(1);
  Expect(RecurrentOp{RecurrentCell::kLstm},
         {Floats({1, 1, 1, 4}, {quarter, 0, -quarter, 0}), Floats({1, 4, 1}, {0, 0, 0, 0.5}),
          Floats({1, 4}, {0, 0, 0, 0}), Floats({2, 1, 1, 1}, {2, 4})},
         Floats({2, 1, 1, 1}, {0.5 * std::tanh(memory), memory}), 1);
}

TEST(BlockGather, DecodesColumns) {
  // Scales of 2 and 0.5, and zero points of 1 and 0.
  const HostTensor blocks = Make(kUint8, {2, 1, 9},
                                 {0, 0, 0, 0x40, 1, 0xe4, 0, 0, 0xc0,  //
                                  0, 0, 0, 0x3f, 0, 0, 0, 0, 0});
  Expect(BlockGatherOp{2, 16}, {blocks, List({-2})},
         Floats({1, 16}, {-2, 0, 2, 4, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, -2, 4}));
}

Window Window1d(int64_t stride, int64_t dilation, int64_t before, int64_t after) {
  return {{stride}, {dilation}, {before}, {after}};
}

TEST(Map, IntegersWrapAndNeverTrap) {
  ExpectOpcode(kAdd, kInt8, {127}, {1}, {-128});
  ExpectOpcode(kDiv, kInt64, {-7, 7, -0x1p63}, {2, 0, -1}, {-3, 0, -0x1p63});
  ExpectOpcode(kMod, kInt32, {-7, 7, 6, 1}, {3, -3, -3, 0}, {2, -2, 0, 0});
  ExpectOpcode(kRem, kInt32, {-7, 7}, {3, -3}, {-1, 1});
  ExpectOpcode(kPow, kInt32, {3, 2, -1, -1}, {4, -1, -3, -2}, {81, 0, -1, 1});
  ExpectOpcode(kShiftRight, kInt8, {-8, -8, 8}, {1, 8, 8}, {-4, -1, 0});
  ExpectOpcode(kShiftLeft, kUint8, {129, 1}, {1, 8}, {2, 0});
  ExpectOpcode(kLess, kUint64, {0x1p63, 1}, {1, 0x1p63}, {0, 1});
  ExpectOpcode(kNot, kBool, {0, 1}, {}, {1, 0});
  ExpectOpcode(kNot, kUint8, {1}, {}, {254});
}

TEST(Map, Floats) {
  ExpectOpcode(kMax, kFloat32, {kNan, 1, 1}, {1, kNan, 2}, {kNan, kNan, 2});
  ExpectOpcode(kMod, kFloat32, {-7.5}, {2}, {0.5});
  ExpectOpcode(kRound, kFloat16, {0.5, 1.5, -2.5}, {}, {0, 2, -2});
  ExpectOpcode(kGelu, kFloat64, {1, -1}, {}, {0.8413447, -0.1586553});
  ExpectOpcode(kGeluTanh, kFloat64, {1}, {}, {0.8411920});
  ExpectOpcode(kHardSwish, kFloat32, {-4, 1.5, 4}, {}, {0, 1.125, 4});
}

TEST(Map, RoundsAFloat16BeforeItBecomesAnInteger) {
  ProgramBuilder p;
  p.Cast(p.Apply(kGelu, p.Input(0, kFloat16)), kInt64);
  Expect(MapOp{p.program()}, {List({4, 2}, kFloat16)}, List({4, 1}));
}

TEST(Map, QuantizesTiesToEvenAndSaturates) {
  const auto expect = [](DType type, double zero, const std::vector<double>& expected) {
    ProgramBuilder p;
    const int x = p.Input(0, kFloat32);
    const int scale = p.Constant(kFloat32, 2);
    p.Quantize(x, scale, p.Constant(kFloat32, zero), type);
    Expect(MapOp{p.program()}, {List({1, 3, -5, 1000, -kInf}, kFloat32)}, List(expected, type));
  };
  expect(kUint8, 10, {10, 12, 8, 255, 0});
  expect(kInt8, -1, {-1, 1, -3, 127, -128});
  expect(kFloat8E4M3Fn, 0, {0.5, 1.5, -2.5, 448, -448});
}

TEST(Map, Dequantizes) {
  ProgramBuilder p;
  for (const DType type : {kUint8, kFloat32, kFloat32}) p.Input(p.size(), type);
  p.Apply(kDequantize, 0, 1, 2);
  Expect(MapOp{p.program()}, {List({0, 255}, kUint8), Floats({2}, {0.5, 2}), Floats({}, {128})},
         Floats({2}, {-64, 254}));
}

TEST(Map, BroadcastsAndRoundsEachInstructionToFloat32) {
  ProgramBuilder p;
  const int x = p.Input(0, kFloat32);
  p.Apply(kSub, p.Apply(kAdd, x, p.Input(1, kFloat32)), x);
  Expect(MapOp{p.program()}, {Floats({2, 1}, {4, 0x1p30}), Floats({2}, {1, 2})},
         Floats({2, 2}, {1, 2, 0, 0}));
}

TEST(MatMul, BroadcastsBatchesAndRunsTheEpilogue) {
  const HostTensor a = Floats({2, 1, 2}, {1, 2, 3, 4});
  const HostTensor b = Floats({2, 2}, {1, -1, 10, -10});
  Expect(MatMulOp{}, {a, b}, Floats({2, 1, 2}, {21, -21, 43, -43}));
  ProgramBuilder p;
  const int sum = p.Input(0, kFloat32);
  const int biased = p.Apply(kAdd, sum, p.Input(1, kFloat32));
  p.Apply(kMax, biased, p.Constant(kFloat32, 0));
  Expect(MatMulOp{p.program()}, {a, b, Floats({2}, {1, 30})}, Floats({2, 1, 2}, {22, 9, 44, 0}));
}

TEST(MatMul, WidensIntegersAndSumsNothingToZero) {
  Expect(MatMulOp{}, {Make(kInt8, {1, 2}, {100, -100}), Make(kInt8, {2, 1}, {100, -100})},
         Make(kInt32, {1, 1}, {20000}));
  Expect(MatMulOp{}, {Floats({1, 0}, {}), Floats({0, 2}, {})}, Floats({1, 2}, {0, 0}));
}

TEST(Conv, StridesDilatesPadsAndGroups) {
  Expect(ConvOp{Window1d(2, 2, 1, 1), 1, {}},
         {Floats({1, 5, 1}, {1, 2, 3, 4, 5}), Floats({1, 2, 1}, {1, 10})},
         Floats({1, 3, 1}, {20, 42, 4}));
  Expect(ConvOp{Window1d(1, 1, 0, 0), 2, {}},
         {Floats({1, 1, 4}, {1, 2, 3, 4}), Floats({2, 1, 2}, {1, 10, 100, 1000})},
         Floats({1, 1, 2}, {21, 4300}));
}

TEST(Pool, CountsPaddingButNotWhatCeilModeAdds) {
  const HostTensor x = Floats({1, 3, 1}, {-3, -6, -9});
  Expect(PoolOp{Window1d(2, 1, 1, 1), PoolKind::kMax, {3}}, {x}, Floats({1, 2, 1}, {-3, -6}));
  Expect(PoolOp{Window1d(2, 1, 1, 0), PoolKind::kAverage, {3}, true, true}, {x},
         Floats({1, 2, 1}, {-3, -7.5}));
  Expect(PoolOp{Window1d(2, 1, 1, 0), PoolKind::kAverage, {3}}, {x}, Floats({1, 1, 1}, {-4.5}));
}

TEST(Attention, ScalesMasksAndSharesKeyHeads) {
  const HostTensor q = Floats({1, 1, 2, 1}, {0, 2});
  const HostTensor k = Floats({1, 2, 1, 1}, {0, std::log(3)});
  const HostTensor v = Floats({1, 2, 1, 1}, {1, 2});
  Expect(AttentionOp{0.5}, {q, k, v}, Floats({1, 1, 2, 1}, {1.5, 1.75}));
  const HostTensor mask = Floats({1, 2, 1, 2}, {0, -kInf, -kInf, -kInf});
  Expect(AttentionOp{}, {q, k, v, mask}, Floats({1, 1, 2, 1}, {1, 0}));
  Expect(AttentionOp{}, {Floats({1, 1, 2, 1}, {kNan, kNan}), k, v, mask},
         Floats({1, 1, 2, 1}, {kNan, kNan}));
  Expect(AttentionOp{1, true}, {Floats({1, 3, 1, 1}, {0, 0, 0}), k, v},
         Floats({1, 3, 1, 1}, {0, 1, 1.5}));
  Expect(AttentionOp{1, true}, {Floats({1, 2, 1, 1}, {0, 0}), k, v},
         Floats({1, 2, 1, 1}, {1, 1.5}));
}

TEST(Reduce, KindsAxesAndIdentities) {
  const HostTensor x = Floats({2, 2}, {1, 2, 3, 4});
  Expect(ReduceOp{}, {x, List({0})}, Floats({2}, {4, 6}));
  Expect(ReduceOp{ReduceKind::kMean, true}, {x, List({-1})}, Floats({2, 1}, {1.5, 3.5}));
  Expect(ReduceOp{ReduceKind::kProduct}, {x, List({0, 1})}, Floats({}, {24}));
  Expect(ReduceOp{ReduceKind::kMax}, {x, List({})}, x);
  Expect(ReduceOp{ReduceKind::kMax}, {Floats({0}, {}), List({0})}, Floats({}, {-kInf}));
  Expect(ReduceOp{ReduceKind::kMin}, {List({}, kInt8), List({0})}, Make(kInt8, {}, {127}));
}

TEST(Softmax, AlongAnyAxis) {
  const HostTensor x = Floats({2, 2}, {0, 1000, std::log(3), -kInf});
  Expect(SoftmaxOp{0}, {x}, Floats({2, 2}, {0.25, 1, 0.75, 0}));
  Expect(SoftmaxOp{1, true}, {x}, Floats({2, 2}, {-1000, 0, 0, -kInf}));
}

TEST(Norm, CentredAndRms) {
  Expect(NormOp{1, 3}, {Floats({1, 2}, {1, 3}), Floats({2}, {2, 4}), Floats({2}, {10, 20})},
         Floats({1, 2}, {9, 22}));
  Expect(NormOp{0, 0, false}, {Floats({2}, {1, 7})}, Floats({2}, {0.2, 1.4}));
}

TEST(GroupNorm, OverPixelsAndTheChannelsOfAGroup) {
  const HostTensor x = Floats({1, 2, 4}, {1, 1, 10, 14, 3, 3, 14, 10});
  Expect(GroupNormOp{2, 0}, {x}, Floats({1, 2, 4}, {-1, -1, -1, 1, 1, 1, 1, -1}));
  Expect(GroupNormOp{1, 3}, {Floats({2, 2}, {1, 3, 7, 7})}, Floats({2, 2}, {-0.5, 0.5, 0, 0}));
}

TEST(Pad, FillsAfterCropping) {
  const auto pad = [](PadFill fill, const std::vector<double>& expected) {
    Expect(PadOp{fill}, {List({1, 2, 3, 4}), List({9}), List({3, -1})}, List(expected));
  };
  pad(PadFill::kConstant, {9, 9, 9, 1, 2, 3});
  pad(PadFill::kReflect, {2, 3, 2, 1, 2, 3});
  pad(PadFill::kEdge, {1, 1, 1, 1, 2, 3});
  pad(PadFill::kWrap, {1, 2, 3, 1, 2, 3});
}

TEST(Gather, ModesAndRange) {
  const HostTensor x = Floats({2, 3}, {1, 2, 3, 4, 5, 6});
  Expect(ResampleOp{1}, {x, List({-1, 1, 2}), Floats({3, 2}, {1, 2, 0.5, 0.5, 1, 1})},
         Floats({2, 3}, {3, 2.5, 6, 12, 5.5, 12}));
  Expect(GatherOp{}, {x, Make(kInt32, {}, {-1})}, Floats({3}, {4, 5, 6}));
  Expect(GatherOp{GatherMode::kSlices, 1}, {x, List({2, 0})}, Floats({2, 2}, {3, 1, 6, 4}));
  Expect(GatherOp{GatherMode::kElements, 0}, {x, Make(kInt64, {1, 2}, {1, 0})},
         Floats({1, 2}, {4, 2}));
  Expect(GatherOp{GatherMode::kTuples}, {x, Make(kInt64, {1, 2}, {1, 2})}, Floats({1}, {6}));
  Expect(GatherOp{GatherMode::kTuples, 1}, {x, Make(kInt64, {2, 1}, {1, 2})}, Floats({2}, {2, 6}));
  EXPECT_THAT(Try(GatherOp{}, {x, List({2})}).status().message(), HasSubstr("index 2 is out of"));
}

TEST(Iota, Counts) { Expect(IotaOp{}, {List({3})}, List({0, 1, 2})); }

TEST(NonZero, FillsTheFrontAndCounts) {
  const HostTensor x = Floats({2, 2}, {0, kNan, 5, -0.0});
  Expect(NonZeroOp{}, {x}, Make(kInt64, {2, 4}, {0, 1, 0, 0, 1, 0, 0, 0}));
  Expect(NonZeroOp{}, {x}, List({2}), 1);
  Expect(NonZeroOp{}, {List({})}, List({0}), 1);
}

TEST(Conv, PadsBytesWithTheirZeroPoint) {
  const ConvOp op = {.window = Window1d(1, 1, 1, 0), .epilogue = {}, .pad_value = 200};
  Expect(op, {Make(kUint8, {1, 2, 1}, {255, 1}), Make(kInt8, {1, 2, 1}, {-1, 2})},
         Make(kInt32, {1, 2, 1}, {310, -253}));
}

TEST(BlockMatMul, DecodesLowBitsFirstAndIgnoresCodesPastTheDepth) {
  const BlockMatMulOp op = {.epilogue = {}, .bits = 2, .block = 16};
  // A scale of 0.5, a zero point of 1, and the codes 3, 0, 2, then only 3.
  const HostTensor w = Make(kUint8, {1, 1, 9}, {0, 0, 0, 0x3F, 1, 0b11100011, 255, 255, 255});
  Expect(op, {Floats({1, 3}, {1, 10, 100}), w}, Floats({1, 1}, {46}));
  EXPECT_THAT(Try(BlockMatMulOp{}, {Floats({1, 1}, {1}), w}).status().message(),
              HasSubstr("blocks"));
}

TEST(LocalConv, TakesEachTilesFilter) {
  const LocalConvOp op = {{{1, 1}, {1, 1}, {0, 0}, {0, 0}}, {}};
  const HostTensor w = Floats({1, 2, 1, 1, 1, 1, 1}, {10, 100});
  Expect(op, {Floats({1, 1, 4, 1}, {1, 2, 3, 4}), w}, Floats({1, 1, 4, 1}, {10, 20, 300, 400}));
  EXPECT_THAT(Try(op, {Floats({1, 1, 3, 1}, {1, 2, 3}), w}).status().message(), HasSubstr("tiles"));
}

TEST(Scan, SumsAndMultiplies) {
  Expect(ScanOp{}, {List({2, 3, 4}), List({-1})}, List({2, 5, 9}));
  Expect(ScanOp{true, true}, {List({2, 3, 4}), List({0})}, List({1, 2, 6}));
}

TEST(TopK, KeepsTiesInOrderAndNanOnTop) {
  const HostTensor x = Floats({5}, {0, kNan, -0.0, -2, kInf});
  Expect(TopKOp{}, {x, List({4})}, List({1, 4, 0, 2}), 1);
  Expect(TopKOp{0, true}, {x, List({2})}, Floats({2}, {-2, 0}));
  EXPECT_THAT(Try(TopKOp{}, {x, List({6})}).status().message(), HasSubstr("cannot take"));
}

TEST(Scatter, CombinesInOrder) {
  const HostTensor x = Floats({2, 2}, {1, 2, 3, 4});
  Expect(ScatterOp{false, 1, Combine::kAdd},
         {x, Make(kInt64, {1, 2}, {-1, 1}), Floats({1, 2}, {10, 20})},
         Floats({2, 2}, {1, 32, 3, 4}));
  Expect(ScatterOp{true}, {x, List({1}), Floats({2}, {7, 8})}, Floats({2, 2}, {1, 2, 7, 8}));
  EXPECT_FALSE(Try(ScatterOp{true}, {x, List({2}), Floats({2}, {7, 8})}).ok());
}

TEST(Lookup, FindsTheFirstKeyOrNone) {
  Expect(LookupOp{}, {List({5, -1, 4, 9}), List({-1, 5, 5})}, List({1, 0, 3, 3}));
}

TEST(BitCast, KeepsTheBits) {
  Expect(BitCastOp{kFloat32, kInt32}, {Floats({1}, {1})}, List({0x3f800000}, kInt32));
}

TEST(RoiPool, SamplesOrTakesPixels) {
  const HostTensor x = Floats({1, 2, 2, 1}, {1, 2, 3, 4});
  Expect(RoiPoolOp{}, {x, Floats({1, 4}, {0, 0, 1, 1}), List({0})}, Floats({1, 1, 1, 1}, {2.5}));
  Expect(RoiPoolOp{RoiKind::kMaxPixel, 1, 2}, {x, Floats({1, 4}, {0, 0, 2, 2}), List({0})},
         Floats({1, 1, 2, 1}, {3, 4}));
  EXPECT_FALSE(Try(RoiPoolOp{}, {x, Floats({1, 4}, {0, 0, 1, 1}), List({1})}).ok());
}

TEST(Nms, DropsOverlappingAndWeakBoxes) {
  const HostTensor boxes = Floats({1, 4, 4}, {0, 0, 2, 2, 2, 3, 0, 0, 5, 5, 6, 6, 8, 8, 9, 9});
  Expect(NmsOp{},
         {boxes, Floats({1, 1, 4}, {2, 3, 4, 1}), Floats({}, {0.5}), Floats({}, {1}), List({3})},
         Make(kInt64, {3, 3}, {0, 0, 2, 0, 0, 1, 0, 0, 0}));
}

TEST(Dft, TransformsACompositeLength) {
  const double s = std::sqrt(0.75);
  const HostTensor impulse = Floats({6, 2}, {0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0});
  const HostTensor turn = Floats({6, 2}, {1, 0, 0.5, -s, -0.5, -s, -1, 0, -0.5, s, 0.5, s});
  Expect(DftOp{}, {impulse}, turn);
  Expect(DftOp{true}, {turn}, impulse);
}

TEST(Det, Pivots) {
  Expect(DetOp{}, {Floats({2, 2, 2}, {0, 2, 3, 4, 1, 2, 2, 4})}, Floats({2}, {-6, 0}));
}

TEST(Random, RepeatsOnlyWithASeed) {
  const auto draw = [](int seed) {
    return ValuesOf((*Try(RandomOp{.seed = seed}, {List({8})}))[0]);
  };
  EXPECT_EQ(draw(1), draw(1));
  EXPECT_NE(draw(1), draw(2));
  EXPECT_NE(draw(0), draw(0));
}

TEST(Trees, FollowsOutcomesAndRefusesACycle) {
  std::vector<HostTensor> inputs = {Floats({3, 1}, {1, 2, kNan}), List({0, -2}, kInt32),
                                    Make(kInt32, {1, 4}, {0, kBelow | kMissing, -1, -2}),
                                    Floats({1}, {2}), Floats({2, 1}, {1, 10})};
  Expect(TreesOp{}, inputs, Floats({3, 1}, {11, 20, 11}));
  inputs[2] = Make(kInt32, {1, 4}, {0, kBelow, 0, 0});
  EXPECT_THAT(Try(TreesOp{}, inputs).status().message(), HasSubstr("cycle"));
}

TEST(Evaluate, ViewsConcatAndShapeExpr) {
  const HostTensor x = Floats({2, 2}, {1, 2, 3, 4});
  Expect(TransposeOp{{1, 0}}, {x}, Floats({2, 2}, {1, 3, 2, 4}));
  Expect(ReshapeOp{}, {x, List({-1})}, Floats({4}, {1, 2, 3, 4}));
  Expect(SliceOp{}, {x, List({-1}), List({-9}), List({1}), List({-1})},
         Floats({2, 2}, {2, 1, 4, 3}));
  Expect(BroadcastOp{}, {List({7}), List({2})}, List({7, 7}));
  Expect(ConcatOp{1}, {x, Floats({2, 0}, {}), Floats({2, 1}, {8, 9})},
         Floats({2, 3}, {1, 2, 8, 3, 4, 9}));
  const int64_t code[] = {static_cast<int64_t>(ShapeOpcode::kAllDims), 0};
  Expect(ShapeExprOp{code}, {x}, List({2, 2}));
}

}  // namespace
}  // namespace tiercel::reference

namespace tiercel::check {
namespace {

// For the operators that few backends have kernels for. Each first input is a transposed view.
Cases OtherCases(Precision precision) {
  const Spec x = Floats({3, 4, 2}).Ordered({2, 0, 1});
  const Spec integers = Typed(DType::kInt64, {3, 4}).Ordered({1, 0});
  const auto int32 = [](const Dims& shape) { return Typed(DType::kInt32, shape); };
  Cases cases;
  const auto add = [&](const Op& op, std::vector<Spec> inputs) {
    cases.emplace_back(NameOf(op), precision, op, std::move(inputs));
  };
  add(ScanOp{}, {x, List({1})});
  add(TopKOp{1}, {x, List({2})});
  add(ScatterOp{.axis = 1}, {x, Typed(DType::kInt64, {3, 2, 2}).Between(-4, 3), Floats({3, 2, 2})});
  add(LookupOp{}, {integers.Between(0, 5), Typed(DType::kInt64, {3}).Values({1, 2, 4})});
  add(BitCastOp{DType::kInt64, DType::kUint64}, {integers});
  add(RoiPoolOp{.height = 2, .width = 2},
      {Floats({2, 5, 5, 3}).Ordered({0, 3, 1, 2}), Floats({2, 4}).Between(0.5, 2),
       Typed(DType::kInt64, {2}).Between(0, 1)});
  add(NmsOp{}, {Floats({1, 6, 4}).Ordered({0, 2, 1}), Floats({1, 2, 6}), Floats({}).Values({0.25}),
                Floats({}).Values({0}), List({3})});
  add(DftOp{}, {x});
  add(DetOp{}, {Floats({2, 3, 3}).Ordered({1, 2, 0})});
  add(TreesOp{},
      {Floats({5, 2}).Ordered({1, 0}), int32({1}).Values({0}),
       int32({1, 4}).Values({1, kBelow, -1, -2}), Floats({1}).Values({0}), Floats({2, 3})});
  return cases;
}

// The oracle runs on dense tensors of the declared types, so this tests strides and mixed storage.
TEST(Reference, PassesTheCatalogue) {
  HostDevice device(reference::Algorithms());
  Checker checker(device);
  for (const Precision precision : {Precision::kFp32, Precision::kFp16}) {
    checker.Expect(AllCases(precision));
    checker.Expect(OtherCases(precision));
    checker.Expect(BlockMatMulCases(precision));
    checker.Expect(LanguageModelCases(precision));
  }
  // The checker demands that a kernel repeat itself.
  EXPECT_THAT(checker.Unexercised(), testing::ElementsAre("reference.random"));
}

}  // namespace
}  // namespace tiercel::check
