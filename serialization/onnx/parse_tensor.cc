#include "serialization/onnx/parse_tensor.h"

#include <charconv>
#include <cinttypes>
#include <cstring>

#include "dnn/core/allocator.h"
#include "dnn/core/elements.h"
#include "serialization/lowering/failure.h"
#include "serialization/lowering/limits.h"

namespace tiercel::onnx {
namespace {

using ::onnx::TensorProto;

bool HasDType(int64_t onnx_type) {
  return onnx_type > 0 && onnx_type < kHandleTypeStep && IsValid(static_cast<DType>(onnx_type));
}

Dims ParseShape(std::span<const int64_t> dims) {
  if (dims.size() > kMaxRank)
    Unsupported("rank %zu is over the limit of %d", dims.size(), kMaxRank);
  if (!IsValidShape(dims)) Invalid("expected a possible shape, found %s", DimsText(dims).c_str());
  return Dims(dims);
}

std::shared_ptr<std::byte> Allocate(size_t size) {
  std::shared_ptr<std::byte> bytes = graph::AllocateBytes(size);
  if (!bytes) Throw(Error(StatusCode::kOutOfMemory, "no memory for its %zu bytes", size));
  return bytes;
}

// Reads `count` stored elements of `type`, from whichever field holds them.
class DataReader {
 public:
  DataReader(DType type, int64_t count, const Dims& shape)
      : type_(type), count_(count), size_(count * SizeOf(type)), shape_(shape) {}

  graph::Bytes Read(TensorProto& proto, ExternalFiles& external) const {
    if (proto.data_location() == TensorProto::EXTERNAL) return ReadExternal(proto, external);
    if (proto.has_raw_data() && !proto.raw_data().empty()) {
      Require(size_, proto.raw_data().size(), "bytes");
      return graph::AdoptBytes(std::move(*proto.mutable_raw_data()));
    }
    if (type_ == DType::kFloat32) return ReadField(proto.float_data());
    if (type_ == DType::kFloat64) return ReadField(proto.double_data());
    if (type_ == DType::kInt64) return ReadField(proto.int64_data());
    if (type_ == DType::kUint32 || type_ == DType::kUint64) return ReadField(proto.uint64_data());
    return ReadField(proto.int32_data());
  }

 private:
  void Require(size_t expected, size_t found, const char* unit) const {
    if (expected == found) return;
    Invalid("expected %zu %s for %s %s, found %zu", expected, unit, NameOf(type_),
            DimsText(shape_).c_str(), found);
  }

  // Narrow types are the low bytes of their field's elements.
  template <class Field>
  graph::Bytes ReadField(const Field& field) const {
    Require(count_, field.size(), "values");
    const size_t width = SizeOf(type_);
    std::shared_ptr<std::byte> bytes = Allocate(size_);
    for (int i = 0; i < field.size(); ++i) std::memcpy(bytes.get() + i * width, &field[i], width);
    return bytes;
  }

  graph::Bytes ReadExternal(const TensorProto& proto, ExternalFiles& external) const {
    std::map<std::string, std::string> entries;
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    const auto number = [&](const char* key, size_t absent) {
      const std::string& text = entries[key];
      const char* end = text.data() + text.size();
      const auto [stop, error] = std::from_chars(text.data(), end, absent);
      if (!text.empty() && (error != std::errc() || stop != end)) {
        Invalid("expected a number of bytes as its %s, found '%s'", key, text.c_str());
      }
      return absent;
    };
    return Within("external data '" + entries["location"] + "'", [&]() -> graph::Bytes {
      const size_t offset = number("offset", 0);
      Require(size_, number("length", size_), "bytes");
      const std::string& checksum = entries["checksum"];
      if (!checksum.empty()) external.RequireChecksum(entries["location"], checksum);
      return external.Read(entries["location"], offset, size_);
    });
  }

  DType type_;
  int64_t count_;
  size_t size_;
  Dims shape_;
};

graph::Bytes Unpack(const std::byte* packed, int64_t count, int bits) {
  std::shared_ptr<std::byte> bytes = Allocate(count);
  for (int64_t i = 0; i < count; ++i) {
    bytes.get()[i] =
        (packed[i * bits / 8] >> (i * bits % 8)) & static_cast<std::byte>((1 << bits) - 1);
  }
  return bytes;
}

}  // namespace

DType ToDType(int64_t onnx_type) {
  if (HasDType(onnx_type)) return static_cast<DType>(onnx_type);
  if (onnx_type <= 0) Invalid("expected an element type, found %" PRId64, onnx_type);
  if (onnx_type > TensorProto::DataType_MAX)
    Unsupported("element type %" PRId64 " is unknown", onnx_type);
  Unsupported("element type %s is not supported",
              TensorProto::DataType_Name(static_cast<TensorProto::DataType>(onnx_type)).c_str());
}

SourceTensor ParseTensor(TensorProto& proto, ExternalFiles& external) {
  SourceTensor tensor = {ToDType(proto.data_type()), ParseShape(proto.dims()), nullptr};
  const int64_t count = ElementCount(tensor.shape);
  if (tensor.type == DType::kString) {
    if (proto.string_data_size() != count) {
      Invalid("expected %" PRId64 " strings for shape %s, found %d", count,
              DimsText(tensor.shape).c_str(), proto.string_data_size());
    }
    tensor.strings.assign(proto.string_data().begin(), proto.string_data().end());
  } else if (const int bits = BitsOf(tensor.type); bits < 8) {
    const DataReader reader(tensor.type, CeilDiv(count * bits, 8), tensor.shape);
    tensor.bytes = Unpack(reader.Read(proto, external).get(), count, bits);
  } else {
    tensor.bytes = DataReader(tensor.type, count, tensor.shape).Read(proto, external);
  }
  return tensor;
}

SourceTensor ParseTensor(::onnx::SparseTensorProto& proto, ExternalFiles& external,
                         int64_t& elements_left) {
  const SourceTensor values = ParseTensor(*proto.mutable_values(), external);
  const SourceTensor indices = ParseTensor(*proto.mutable_indices(), external);
  const Dims shape = ParseShape(proto.dims());
  if (!values.bytes || !IsInteger(indices.type))
    Unsupported("expected sparse numbers at integer indices");
  const size_t width = SizeOf(values.type);
  const int64_t count = ElementCount(values.shape);
  // Each index is a position in row-major order, or one coordinate for each dimension.
  const Dims limits = indices.shape.size() == 2 ? shape : Dims{ElementCount(shape)};
  if (ElementCount(indices.shape) != count * limits.size()) {
    Invalid("expected indices for %" PRId64 " values, found shape %s", count,
            DimsText(indices.shape).c_str());
  }
  elements_left += count * kElementsPerSparseValue - ElementCount(shape);
  if (elements_left < 0) {
    Unsupported("a shape of %s is over the limit for a sparse tensor of %" PRId64 " values",
                DimsText(shape).c_str(), count);
  }
  std::shared_ptr<std::byte> dense = Allocate(ElementCount(shape) * width);
  std::memset(dense.get(), 0, ElementCount(shape) * width);
  for (int64_t i = 0, next = 0; i < count; ++i) {
    int64_t position = 0;
    for (const int64_t limit : limits) {
      const int64_t index = LoadScalar(indices.bytes.get(), indices.type, next++).integer;
      if (index < 0 || index >= limit) {
        Invalid("expected a sparse index below %" PRId64 ", found %" PRId64, limit, index);
      }
      position = position * limit + index;
    }
    std::memcpy(dense.get() + position * width, values.bytes.get() + i * width, width);
  }
  return {values.type, shape, dense};
}

}  // namespace tiercel::onnx
