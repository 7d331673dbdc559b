#include "dnn/vulkan/gemm/product.h"

#include <algorithm>
#include <cstring>

#include "dnn/core/elements.h"
#include "dnn/vulkan/gemm/blocks.h"

namespace tiercel::vulkan {
namespace {

using Form = Factor::Form;

// `desc` has k last. Its first `batch_rank` dimensions are the batches.
Factor Strided(const TensorDesc& desc, size_t alignment, int batch_rank) {
  const unsigned batches = (1u << batch_rank) - 1;
  TensorDesc turned = desc;
  const int last = desc.rank() - 1;
  std::swap(turned.shape[last - 1], turned.shape[last]);
  std::swap(turned.strides[last - 1], turned.strides[last]);
  return {Form::kStrided,
          desc.type,
          gpu::Select(desc, batches),
          gpu::Select(desc, ((1u << (desc.rank() - 1)) - 1) & ~batches),
          desc.strides.back(),
          LongestRun(desc, alignment, 16),
          LongestRun(turned, alignment, 16)};
}

void UsePackedWeights(const Problem& problem, Product& product) {
  const DType type = problem.input(1).type;
  product.padded_k = RoundUp(product.k, 16);
  product.b = Strided(TensorDesc::Dense(type, {product.batches, product.n, product.padded_k}),
                      kAlignment, 1);
  product.b.form = Form::kPacked;
}

void ReadMatMul(Problem& problem, Product& product) {
  const Dims& shape = problem.output().shape;
  const int last = shape.size() - 1;
  const TensorDesc& b = problem.input(1);
  const auto* blocks = std::get_if<BlockMatMulOp>(&problem.op());
  product.n = shape[last];
  product.k = problem.input(0).shape.back();
  // With one matrix on the right, all of the left is rows.
  const bool shared =
      blocks != nullptr || ElementCount({b.shape.data(), b.shape.size() - size_t{2}}) == 1;
  const int batch_rank = shared ? 0 : last - 1;
  Dims whole = shape;
  whole[last] = product.k;
  product.a =
      Strided(Broadcasted(problem.input(0), whole), problem.inputs()[0].alignment, batch_rank);
  product.batches = product.a.batches.elements();
  product.m = product.a.rows.elements();
  if (blocks != nullptr) {
    product.b = {.form = Form::kBlocks, .type = DType::kFloat32, .run = 16};
  } else if (shared && problem.IsConstant(1)) {
    UsePackedWeights(problem, product);
  } else {
    whole[last - 1] = product.k;
    whole[last] = product.n;
    TensorDesc columns = Broadcasted(b, whole);
    std::swap(columns.shape[last - 1], columns.shape[last]);
    std::swap(columns.strides[last - 1], columns.strides[last]);
    if (shared) columns = gpu::Select(columns, 3u << (last - 1));
    product.b = Strided(columns, problem.inputs()[1].alignment, batch_rank);
  }
}

const char* ReadConv(Problem& problem, Product& product) {
  const ConvOp& op = problem.op<ConvOp>();
  const TensorDesc& x = problem.input(0);
  const TensorDesc& w = problem.input(1);
  const TensorDesc& y = problem.output();
  product.window = ResolveWindow(op, x.shape, w.shape, y.shape);
  if (!SlidingWindow::Fits(product.window)) return "such a window";
  product.batches = op.groups;
  product.batches_are_columns = true;
  product.m = y.elements() / y.shape.back();
  product.n = w.shape[0] / op.groups;
  product.k = w.elements() / w.shape[0];

  const int64_t depth = w.shape.back();
  Factor& a = product.a;
  a = Strided(x, problem.inputs()[0].alignment, 0);
  a.batches = {x.type, {op.groups}, {depth * x.strides.back()}};
  a.run_across = 1;
  while (depth % a.run != 0) a.run /= 2;
  const auto is = [](const Dims& dims, int64_t value) { return dims == Dims(dims.size(), value); };
  const WindowGeometry& window = product.window;
  if (!is(window.kernel, 1) || !is(window.strides, 1) || !is(window.pads_begin, 0) ||
      !is(window.pads_end, 0)) {
    a.form = Form::kWindows;
  }
  if (problem.IsConstant(1)) {
    UsePackedWeights(problem, product);
  } else {
    problem.RequireInput(1);
    product.b = Strided(TensorDesc::Dense(w.type, {op.groups, product.n, product.k}),
                        problem.inputs()[1].alignment, 1);
  }
  return nullptr;
}

template <class Element>
void Transpose(const void* source, int64_t rows, int64_t columns, void* target, int64_t stride) {
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row) {
      static_cast<Element*>(target)[column * stride + row] =
          static_cast<const Element*>(source)[row * columns + column];
    }
  }
}

Result<const void*> PackRows(Problem& problem, const Product& product) {
  const DType type = product.b.type;
  const auto size = static_cast<int64_t>(SizeOf(type));
  const int64_t rows = product.batches * product.n;
  const int64_t k = product.k;
  const int64_t stride = product.padded_k;
  const bool transposes = !product.batches_are_columns;
  const auto pack = [&](const Constant& source, void* packed) -> Status {
    auto* target = static_cast<std::byte*>(packed);
    const auto from = [&](int64_t i) {
      return static_cast<const std::byte*>(source.data) + i * SizeOf(source.type);
    };
    std::memset(target, 0, rows * stride * size);
    if (!transposes) {
      for (int64_t row = 0; row < rows; ++row) {
        ConvertElements(from(row * k), source.type, target + row * stride * size, type, k);
      }
      return {};
    }
    constexpr int64_t kStrip = 32;  // Of the source's rows, so that whole cache lines are written.
    Buffer strip;
    TIERCEL_TRY(strip.Reserve(problem.pool().allocator(), kStrip * rows * size));
    const auto transpose = size == 1   ? Transpose<uint8_t>
                           : size == 2 ? Transpose<uint16_t>
                                       : Transpose<uint32_t>;
    for (int64_t first = 0; first < k; first += kStrip) {
      const int64_t count = std::min(kStrip, k - first);
      ConvertElements(from(first * rows), source.type, strip.data(), type, count * rows);
      transpose(strip.data(), count, rows, target + first * size, stride);
    }
    return {};
  };
  return problem.Pack(1, {"vulkan.rows", {static_cast<int64_t>(type), rows, transposes}},
                      rows * stride * size, pack);
}

}  // namespace

const char* Product::Read(Problem& problem) {
  const DType type = problem.input(0).type;
  if (!IsFloat(type) && !IsByte(type)) return "wide integers";
  if (IdOf(problem.op()) == ConvOp::kId) return ReadConv(problem, *this);
  if (IdOf(problem.op()) == BlockMatMulOp::kId && !problem.IsConstant(1)) {
    return "weights that are not constant";
  }
  ReadMatMul(problem, *this);
  return nullptr;
}

Prepared Product::Finish(Problem& problem, std::initializer_list<Shader*> shaders) const {
  const auto pack = [&] {
    return b.form == Form::kBlocks ? WeightBlocks(problem).Upload(problem)
                                   : PackRows(problem, *this);
  };
  const PackWeights packer = pack;
  return MakeKernel(shaders, b.form == Form::kStrided || k == 0 ? nullptr : &packer);
}

FactorReader::FactorReader(Shader& shader, const Product& product, int index)
    : shader_(shader), product_(product), factor_(index == 0 ? product.a : product.b) {
  if (factor_.form == Form::kPacked) {
    tensor_ = shader.Packed(factor_.type, product.batches * product.n * product.padded_k);
  } else if (factor_.form != Form::kBlocks) {
    tensor_ = shader.Input(index);
  }
}

Pack FactorReader::Locate(const Value& batch, const Value& row) const {
  if (factor_.form == Form::kBlocks) return {row};
  const Value start = shader_.OffsetAt(factor_.batches, batch);
  if (factor_.form != Form::kWindows) return {start + shader_.OffsetAt(factor_.rows, row)};
  Pack corner = SlidingWindow(shader_, product_.window, shader_.problem().input(0)).Corner(row);
  corner.back() = corner.back() + start;
  return corner;
}

Pack FactorReader::Fetch(const Pack& place, const Value& k, int count, const Value& end) const {
  const Problem& problem = shader_.problem();
  const Value zero = Value(0).In(shader_, Type::kInt);
  if (factor_.form == Form::kBlocks) {
    const WeightBlocks blocks(problem);
    return Guarded(k < end, Pack(blocks.WordsFetched(count), zero),
                   [&] { return blocks.Fetch(shader_, place[0], k, count); });
  }
  const int run = std::min(factor_.run, count);
  Pack fetched;
  for (int first = 0; first < count; first += run) {
    Value along = k + first;
    Value start = place.back();
    Value wanted = along < end;
    Value otherwise = zero;
    if (factor_.form == Form::kWindows) {
      const int64_t depth = problem.input(1).shape.back();
      const SlidingWindow::Tap tap =
          SlidingWindow(shader_, product_.window, problem.input(0)).TapOf(place, along / depth);
      start = tap.offset;
      wanted = wanted & tap.inside;
      along = along % depth;
      // Past the end, the other factor's zeros cancel it.
      otherwise =
          Value((problem.op<ConvOp>().pad_value & 0xff) * 0x01010101).In(shader_, Type::kInt);
    }
    const Pack none(CeilDiv(run * static_cast<int>(SizeOf(factor_.type)), 4), otherwise);
    const auto load = [&] {
      return tensor_.Fetch(start + along * shader_.Number(factor_.step), run);
    };
    for (const Value& word : Guarded(wanted, none, load)) fetched.push_back(word);
  }
  return fetched;
}

Pack FactorReader::FetchAcross(const Pack& place, const Value& k, int count,
                               const Value& end) const {
  const Pack none(count * static_cast<int>(SizeOf(factor_.type)) / 4,
                  Value(0).In(shader_, Type::kInt));
  return Guarded(k < end, none,
                 [&] { return tensor_.Fetch(place[0] + k * shader_.Number(factor_.step), count); });
}

Pack FactorReader::Decode(const Pack& fetched, int count) const {
  if (factor_.form == Form::kBlocks) return WeightBlocks(shader_.problem()).Decode(fetched, count);
  Pack values;
  const int run = std::min(factor_.run, count);
  const size_t words = fetched.size() / (count / run);
  for (const Value* first = fetched.begin(); first != fetched.end(); first += words) {
    for (const Value& value : vulkan::Decode(factor_.type, Pack(std::span(first, words)), run)) {
      values.push_back(value);
    }
  }
  return values;
}

Pack FactorReader::DecodeAs(DType type, const Pack& fetched, int count) const {
  const bool ready =
      factor_.form != Form::kBlocks && factor_.type == type && factor_.run * SizeOf(type) >= 4;
  return ready ? fetched : Encode(shader_, type, Decode(fetched, count));
}

}  // namespace tiercel::vulkan
