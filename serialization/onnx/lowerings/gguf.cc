// DequantizePacked, whose formats are GGUF's blocks.

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

// Reads the fields of every block at once. Each result has a row for each block.
class GgufBlocks {
 public:
  explicit GgufBlocks(Tensor bytes) : bytes_(bytes) {}

  Emitter& emit() const { return bytes_.emit(); }

  // As int32, like the next two.
  Tensor Bytes(int64_t at, int64_t count) const { return Stored(at, count).Cast(kInt32); }
  Tensor SignedBytes(int64_t at, int64_t count) const {
    return emit().Add(BitCastOp{kUint8, kInt8}, {Stored(at, count)}).Cast(kInt32);
  }
  // The codes of `bits` bits in `count` bytes. Each run of `run` bytes gives the lowest code of all
  // its bytes, then the next code of all, and so on.
  Tensor Codes(int64_t at, int64_t count, int64_t bits, int64_t run) const {
    const Tensor runs = Bytes(at, count).Reshape({bytes_.Dim(0), count / run, 1, run});
    const Tensor shifts = (emit().Iota(8 / bits) * bits).Cast(kInt32).Unsqueeze({1});
    return Rows(Apply(kShiftRight, runs, shifts) & ((1 << bits) - 1));
  }
  // One float16 or float32, as float32.
  Tensor Real(int64_t at, DType type = kFloat16) const {
    const auto size = static_cast<int64_t>(SizeOf(type));
    const DType word = size == 4 ? kUint32 : kUint16;
    const Tensor bits = Apply(kShiftLeft, Stored(at, size).Cast(kInt64), emit().Iota(size) * 8)
                            .Reduce(ReduceKind::kSum, {1}, true);
    return emit().Add(BitCastOp{word, type}, {bits.Cast(word)}).Cast(kFloat32);
  }

  static Tensor Rows(Tensor x) { return x.Reshape({x.Dim(0), x.Elements(1, x.rank())}); }

 private:
  Tensor Stored(int64_t at, int64_t count) const { return bytes_.Slice(1, at, at + count); }

  Tensor bytes_;
};

Tensor Times(Tensor scale, Tensor codes) { return scale * codes.Cast(kFloat32); }

// Cuts each row of `codes` into as many equal parts as it has scales, and perhaps minima.
Tensor ByParts(Tensor scales, Tensor codes, const std::optional<Tensor>& minima = std::nullopt) {
  const int64_t parts = scales.FixedDim(1);
  const Tensor y =
      Times(scales.Unsqueeze({2}), codes.Reshape({codes.Dim(0), parts, codes.FixedDim(1) / parts}));
  return GgufBlocks::Rows(minima ? y - minima->Unsqueeze({2}) : y);
}

// 32 bits that are the codes' highest, then the 16 bytes of their lower four.
Tensor FiveBitCodes(const GgufBlocks& b, int64_t at) {
  return b.Codes(at, 4, 1, 1) * 16 + b.Codes(at + 4, 16, 4, 16);
}

Tensor NonLinearLevels(Tensor codes) {
  return codes.emit()
      .Reals({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113})
      .Gather(0, codes);
}

// Twice the float4_e2m1 that each code stands for, and never a negative zero.
Tensor DoubledFloat4(Tensor codes) {
  const Tensor magnitude = codes.emit().List({0, 1, 2, 3, 4, 6, 8, 12}).Gather(0, codes & 7);
  return Select(codes < 8, magnitude, -magnitude);
}

// Q4_K and Q5_K have eight scales and eight minima of 6 bits in 12 bytes.
Tensor WithSixBitScales(const GgufBlocks& b, Tensor codes) {
  const auto unpacked = [&](int64_t which) {
    const Tensor first = b.Bytes(4 + 4 * which, 4);
    const Tensor low = b.Codes(12, 4, 4, 4).Slice(1, 4 * which, 4 * which + 4);
    return Times(b.Real(2 * which), Concat(1, {first & 63, first / 64 * 16 + low}));
  };
  return ByParts(unpacked(0), codes, unpacked(1));
}

Tensor DecodeQ2K(const GgufBlocks& b) {
  const Tensor scales = b.Bytes(0, 16);
  return ByParts(Times(b.Real(80), scales & 15), b.Codes(16, 64, 2, 32),
                 Times(b.Real(82), scales / 16));
}

Tensor DecodeQ3K(const GgufBlocks& b) {
  const Tensor scales = b.Codes(104, 4, 2, 4) * 16 + b.Codes(96, 8, 4, 8) - 32;
  return ByParts(Times(b.Real(108), scales),
                 b.Codes(0, 32, 1, 32) * 4 + b.Codes(32, 64, 2, 32) - 4);
}

Tensor DecodeQ6K(const GgufBlocks& b) {
  return ByParts(Times(b.Real(208), b.SignedBytes(192, 16)),
                 b.Codes(128, 64, 2, 32) * 16 + b.Codes(0, 128, 4, 64) - 32);
}

Tensor DecodeIq4Xs(const GgufBlocks& b) {
  const Tensor scales = b.Codes(2, 2, 2, 1) * 16 + b.Codes(4, 4, 4, 1) - 32;
  return ByParts(Times(b.Real(0), scales), NonLinearLevels(b.Codes(8, 128, 4, 16)));
}

// A byte is a fraction of 256, whose first digits in base 3 are the codes.
Tensor DecodeTq1(const GgufBlocks& b) {
  const auto digits = [&](int64_t at, int64_t count, int64_t each) {
    const Tensor powers = Apply(kPow, 3, b.emit().Iota(each)).Cast(kInt32).Unsqueeze({1});
    return GgufBlocks::Rows(((b.Bytes(at, count).Unsqueeze({1}) * powers) & 255) * 3 / 256);
  };
  return Times(b.Real(52), Concat(1, {digits(0, 32, 5), digits(32, 16, 5), digits(48, 4, 4)}) - 1);
}

Tensor DecodeMxfp4(const GgufBlocks& b) {
  std::vector<float> halved_scales;
  for (int exponent = -128; exponent < 128; ++exponent) {
    halved_scales.push_back(std::ldexp(1.0f, exponent));
  }
  return Times(b.emit().Reals(halved_scales).Gather(0, b.Bytes(0, 1)),
               DoubledFloat4(b.Codes(1, 16, 4, 16)));
}

// The scales are float8_e4m3 with no sign, and with 0 in place of NaN.
Tensor DecodeNvfp4(const GgufBlocks& b) {
  std::vector<float> halved_scales;
  for (int code = 0; code < 256; ++code) {
    const int exponent = code / 8 % 16;
    const int significand = code == 127 ? 0 : code % 8 + (exponent > 0 ? 8 : 0);
    halved_scales.push_back(
        std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - 11));
  }
  return ByParts(b.emit().Reals(halved_scales).Gather(0, b.Bytes(0, 4)),
                 DoubledFloat4(b.Codes(4, 32, 4, 8)));
}

struct GgufFormat {
  std::string_view name;
  int64_t elements;  // In a block.
  int64_t bytes;
  Tensor (*decode)(const GgufBlocks& b);
};

// clang-format off
constexpr GgufFormat kGgufFormats[] = {
    {"gguf:q1_0", 128, 18, [](auto& b) { return Times(b.Real(0), b.Codes(2, 16, 1, 1) * 2 - 1); }},
    {"gguf:q2_0", 64, 18, [](auto& b) { return Times(b.Real(0), b.Codes(2, 16, 2, 1) - 1); }},
    {"gguf:q4_0", 32, 18, [](auto& b) { return Times(b.Real(0), b.Codes(2, 16, 4, 16) - 8); }},
    {"gguf:q4_1", 32, 20, [](auto& b) { return Times(b.Real(0), b.Codes(4, 16, 4, 16)) + b.Real(2); }},
    {"gguf:q5_0", 32, 22, [](auto& b) { return Times(b.Real(0), FiveBitCodes(b, 2) - 16); }},
    {"gguf:q5_1", 32, 24, [](auto& b) { return Times(b.Real(0), FiveBitCodes(b, 4)) + b.Real(2); }},
    {"gguf:q8_0", 32, 34, [](auto& b) { return Times(b.Real(0), b.SignedBytes(2, 32)); }},
    {"gguf:q8_1", 32, 36, [](auto& b) { return Times(b.Real(0), b.SignedBytes(4, 32)); }},
    {"gguf:q2_k", 256, 84, DecodeQ2K},
    {"gguf:q3_k", 256, 110, DecodeQ3K},
    {"gguf:q4_k", 256, 144, [](auto& b) { return WithSixBitScales(b, b.Codes(16, 128, 4, 32)); }},
    {"gguf:q5_k", 256, 176, [](auto& b) {
       return WithSixBitScales(b, b.Codes(16, 32, 1, 32) * 16 + b.Codes(48, 128, 4, 32)); }},
    {"gguf:q6_k", 256, 210, DecodeQ6K},
    {"gguf:q8_k", 256, 292, [](auto& b) { return Times(b.Real(0, kFloat32), b.SignedBytes(4, 256)); }},
    {"gguf:iq4_nl", 32, 18, [](auto& b) { return b.Real(0) * NonLinearLevels(b.Codes(2, 16, 4, 16)); }},
    {"gguf:iq4_xs", 256, 136, DecodeIq4Xs},
    {"gguf:tq1_0", 256, 54, DecodeTq1},
    {"gguf:tq2_0", 256, 66, [](auto& b) { return Times(b.Real(64), b.Codes(0, 64, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17, DecodeMxfp4},
    {"gguf:nvfp4", 64, 36, DecodeNvfp4},
};
// clang-format on

void DequantizePacked(Node& node) {
  const std::string name = node.String("format");
  const auto* format = std::ranges::find(kGgufFormats, name, &GgufFormat::name);
  if (format == std::end(kGgufFormats)) Unsupported("format '%s' is not supported", name.c_str());
  const Ints shape = node.IntList("shape");
  if (shape.empty() || !IsValidShape(ToDims(shape)) || shape.back() % format->elements != 0) {
    Invalid("expected a shape that ends in a multiple of %" PRId64 ", found %s", format->elements,
            DimsText(shape).c_str());
  }
  const int64_t blocks = ElementCount(shape) / format->elements;
  const Tensor x = node.Input(0);
  if (x.type() != kUint8) Invalid("expected blocks of uint8, found %s", x.Describe().c_str());
  x.RequireShape("the blocks' bytes", {blocks * format->bytes});
  node.Output(format->decode(GgufBlocks(x.Reshape({blocks, format->bytes})))
                  .Reshape({node.emit().List(shape)})
                  .Cast(ToDType(node.Int("output_dtype", 1))));
}

constexpr Operator kGgufOperators[] = {
    {"DequantizePacked", DequantizePacked,
     "Not the formats with codebooks, `iq1` to `iq3`. The weights become floats."},
};

}  // namespace

Operators GgufOperators() { return kGgufOperators; }

}  // namespace tiercel::onnx
