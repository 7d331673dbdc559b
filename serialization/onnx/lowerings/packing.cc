#include <bit>
#include <numeric>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

// Each `size` codes are the digits, lowest first, of a number that takes `bits` bits.
struct CodeGroup {
  int64_t radix;
  int64_t size;
  int64_t bits = 0;
  Ints place_values = {};
};

CodeGroup ReadCodeGroup(Node& node) {
  CodeGroup group = {};
  if (const auto* bits = node.Find<int64_t>("bits")) {
    if (node.Find<int64_t>("radix") != nullptr || node.Find<int64_t>("group_size") != nullptr) {
      Invalid("expected either bits or a radix and a group_size, found both");
    }
    if (*bits < 1 || *bits > 8) Invalid("expected 1 to 8 bits, found %" PRId64, *bits);
    group = {int64_t{1} << *bits, 1};
  } else {
    group = {node.Int("radix"), PositiveInt(node, "group_size")};
  }
  if (group.radix < 2 || group.radix > 256) {
    Invalid("expected a radix from 2 to 256, found %" PRId64, group.radix);
  }
  int64_t limit = 1;
  for (int64_t i = 0; i < group.size; ++i) {
    group.place_values.push_back(limit);
    if (__builtin_mul_overflow(limit, group.radix, &limit)) {
      Invalid("expected groups that fit in 63 bits, found %" PRId64 " codes below %" PRId64,
              group.size, group.radix);
    }
  }
  group.bits = std::bit_width(static_cast<uint64_t>(limit - 1));
  return group;
}

int64_t WordBits(DType type) {
  if (type != kUint8 && type != kUint32) {
    Invalid("expected words of uint8 or uint32, found %s", NameOf(type));
  }
  return BitsOf(type);
}

Tensor PartsNeeded(Tensor total, int64_t part) { return (total + (part - 1)) / part; }

// Takes each row of int64 `fields` as a stream of `from` bits a field, lowest first and followed by
// zeros, and cuts `count` fields of `to` bits from it.
Tensor Recut(Tensor fields, int64_t from, int64_t to, Tensor count) {
  const Tensor padded = fields.Pad(-1, 0, 1, 0);
  const Tensor start = fields.emit().Iota(count) * to;
  const Tensor skipped = Apply(kRem, start, from);
  const auto field = [&](int64_t i) {
    return padded.Gather(-1, Min(start / from + i, fields.Dim(-1)));
  };
  const int64_t most_skipped = from - std::gcd(from, to);
  Tensor joined = Apply(kShiftRight, field(0), skipped);
  for (int64_t i = 1; i * from < most_skipped + to; ++i) {
    joined = joined | Apply(kShiftLeft, field(i), i * from - skipped);
  }
  return joined & (INT64_MAX >> (63 - to));
}

void Pack(Node& node) {
  const CodeGroup group = ReadCodeGroup(node);
  const DType type = ToDType(node.Int("output_type", static_cast<int>(kUint8)));
  const int64_t word = WordBits(type);
  const int axis = node.Axis(node.Input(0), -1);
  const Tensor codes = node.Input(0).MoveAxis(axis, -1).Cast(kInt64);
  const Tensor groups = PartsNeeded(codes.Dim(-1), group.size);
  const Tensor digits =
      codes.Pad(-1, 0, groups * group.size - codes.Dim(-1), 0)
          .Reshape(Chain(codes.DimList(0, codes.rank() - 1), {groups, group.size}));
  const Tensor numbers =
      (digits * node.emit().List(group.place_values)).Reduce(ReduceKind::kSum, {-1});
  const Tensor words = Recut(numbers, group.bits, word, PartsNeeded(groups * group.bits, word));
  node.Output(words.Cast(type).MoveAxis(-1, axis));
}

void Unpack(Node& node) {
  const CodeGroup group = ReadCodeGroup(node);
  const int64_t word = WordBits(node.Input(0).type());
  const int axis = node.Axis(node.Input(0), -1);
  const Tensor words = node.Input(0).MoveAxis(axis, -1).Cast(kInt64);
  const Tensor count = OneElement(node.Input(1));
  const Tensor groups = PartsNeeded(count, group.size);
  const Tensor fits = (0 <= count) & Equal(words.Dim(-1), PartsNeeded(groups * group.bits, word));
  const Tensor numbers =
      Recut(words + node.Expect(fits, "as many words as the count of codes takes"), word,
            group.bits, groups);
  const Tensor digits =
      Apply(kRem, numbers.Unsqueeze({-1}) / node.emit().List(group.place_values), group.radix);
  node.Output(digits.Cast(kUint8)
                  .Reshape(Chain(words.DimList(0, words.rank() - 1), {groups * group.size}))
                  .Slice(-1, 0, count)
                  .MoveAxis(-1, axis));
}

constexpr Operator kPackingOperators[] = {
    {"Pack", Pack},
    {"Unpack", Unpack},
};

}  // namespace

Operators PackingOperators() { return kPackingOperators; }

}  // namespace tiercel::onnx
