#include "serialization/format/graph_encoder.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <unordered_map>

#include "dnn/core/allocator.h"
#include "dnn/core/constant.h"
#include "dnn/core/elements.h"
#include "serialization/format/attach.h"
#include "serialization/format/header.h"
#include "serialization/format/op_writer.h"
#include "serialization/format/schema_generated.h"

namespace tiercel::format {
namespace {

template <class T>
using Offsets = std::vector<flatbuffers::Offset<T>>;

// A 16-bit type that holds every element of a float32 constant exactly; or else its own.
DType ExactType(const graph::Value& constant) {
  if (constant.type() != DType::kFloat32 || constant.byte_size() <= kMaxResidentBytes)
    return constant.type();
  const std::span values(reinterpret_cast<const float*>(constant.data()),
                         constant.byte_size() / sizeof(float));
  if (std::ranges::all_of(values, [](float x) { return BFloatToFloat(FloatToBFloat(x)) == x; }))
    return DType::kBFloat16;
  if (std::ranges::all_of(values, [](float x) { return HalfToFloat(FloatToHalf(x)) == x; }))
    return DType::kFloat16;
  return constant.type();
}

// Biases and scales stay in float32: they are small, and kernels apply them in it.
DType StoredType(const graph::Value& constant, Precision precision) {
  const DType lowered = StorageType(constant.type(), precision);
  const auto is_long = [](const graph::Dim& dim) { return dim.number() != 1; };
  const auto wants_fp32 = [](const graph::Use& use) {
    return use.node->is_sink() || use.node->keep_fp32 || OperandsOf(use.node->op()).by_executor;
  };
  if (lowered == constant.type() || std::ranges::count_if(constant.shape(), is_long) < 2 ||
      std::ranges::any_of(constant.uses(), wants_fp32)) {
    return constant.type();
  }
  const float largest = lowered == DType::kFloat16 ? HalfToFloat(0x7bff) : BFloatToFloat(0x7f7f);
  const std::span values(reinterpret_cast<const float*>(constant.data()),
                         constant.byte_size() / sizeof(float));
  const auto overflows = [&](float x) { return std::abs(x) > largest && std::isfinite(x); };
  return std::ranges::any_of(values, overflows) ? constant.type() : lowered;
}

class Encoder {
 public:
  Encoder(const graph::Graph& graph, Precision precision) : graph_(graph), precision_(precision) {}

  Result<EncodedGraph> Run() {
    // A step queues its regions behind its own, which gives them the greater indices.
    queue_ = {&graph_.main()};
    Offsets<schema::Region> regions;
    while (regions.size() < queue_.size()) {
      TIERCEL_ASSIGN(const auto region, EncodeRegion(*queue_[regions.size()]));
      regions.push_back(region);
    }
    std::vector<schema::EqualDims> equal_dims;
    for (const graph::InputEquality& equal : graph_.InputEqualities()) {
      equal_dims.emplace_back(equal.input, equal.axis, equal.earlier_input, equal.earlier_axis);
    }
    Offsets<flatbuffers::String> strings;
    for (const std::string& text : graph_.strings()) strings.push_back(builder_.CreateString(text));
    Offsets<schema::Entry> metadata;
    Offsets<schema::Attachment> attachments;
    for (const auto& [key, value] : graph_.metadata) {
      if (!key.starts_with(kAttachmentMark)) {
        metadata.push_back(schema::CreateEntryDirect(builder_, key.c_str(), value.c_str()));
        continue;
      }
      const auto size = static_cast<int64_t>(value.size());
      attachments.push_back(schema::CreateAttachmentDirect(
          builder_, key.c_str() + 1, static_cast<uint32_t>(constants_.size())));
      Store(DType::kUint8, DType::kUint8, {size},
            {graph::AdoptBytes(std::vector(value.begin(), value.end())), value.size()});
    }
    const std::vector<uint64_t> checksums = ChecksumWeights();
    builder_.Finish(schema::CreateModelDirect(
        builder_, static_cast<uint8_t>(precision_), &constants_, &regions, &equal_dims, &strings,
        &metadata, &checksums, attachments.empty() ? nullptr : &attachments));
    const auto bytes = std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()));
    encoded_.flatbuffer.assign(bytes.begin(), bytes.end());
    return std::move(encoded_);
  }

 private:
  // Gives those of the blocks, and notes that of the whole.
  std::vector<uint64_t> ChecksumWeights() {
    std::vector<uint64_t> checksums;
    RunningChecksum whole;
    RunningChecksum block;
    uint64_t offset = 0;
    for (const StoredConstant& constant : encoded_.constants) {
      for (std::span<const std::byte> rest : constant.pieces()) {
        while (!rest.empty()) {
          const size_t left_in_block = kWeightBlockBytes - offset % kWeightBlockBytes;
          const std::span part = rest.first(std::min(rest.size(), left_in_block));
          whole.Add(part);
          block.Add(part);
          rest = rest.subspan(part.size());
          offset += part.size();
          if (part.size() == left_in_block || offset == weights_bytes_) {
            checksums.push_back(std::exchange(block, {}).value());
          }
        }
      }
    }
    encoded_.weights_checksum = whole.value();
    return checksums;
  }

  // An earlier constant that would be stored as this one, such as another branch's copy of a
  // weight. Only the first with the same opening bytes is compared, which keeps the time linear.
  const graph::Value* FindTwin(const graph::Value& constant, DType stored_type) {
    constexpr size_t kOpening = 4096;
    if (constant.byte_size() <= kOpening) return nullptr;
    const std::string_view bytes(reinterpret_cast<const char*>(constant.data()),
                                 constant.byte_size());
    const auto [first, added] = first_by_opening_.try_emplace(
        {bytes.size(), constant.type(), stored_type, bytes.substr(0, kOpening)}, &constant);
    const graph::Value* twin = first->second;
    const bool same = !added && twin->fixed_shape() == constant.fixed_shape() &&
                      std::memcmp(twin->data(), bytes.data(), bytes.size()) == 0;
    return same ? twin : nullptr;
  }

  Result<uint32_t> ConstantIndex(const graph::Value& constant) {
    const auto [entry, added] = constant_indices_.try_emplace(&constant, constants_.size());
    if (!added) return entry->second;
    const Dims shape = *constant.fixed_shape();
    DType type = StoredType(constant, precision_);
    if (type == constant.type() && graph_.has_widened_weights) type = ExactType(constant);
    if (const graph::Value* twin = FindTwin(constant, type))
      return entry->second = constant_indices_.at(twin);
    StoredConstant stored = {constant.bytes(), ElementCount(shape) * SizeOf(type)};
    if (type != constant.type()) {
      const std::shared_ptr<std::byte> narrowed = graph::AllocateBytes(stored.size);
      if (!narrowed) return Error(StatusCode::kOutOfMemory, "out of memory for a weight");
      ConvertElements(constant.data(), constant.type(), narrowed.get(), type, ElementCount(shape));
      stored.bytes = narrowed;
    }
    Store(constant.type(), type, shape, std::move(stored));
    return entry->second;
  }

  void Store(DType type, DType stored_type, const Dims& shape, StoredConstant stored) {
    constants_.push_back(schema::CreateConstant(
        builder_, static_cast<uint8_t>(type), static_cast<uint8_t>(stored_type),
        builder_.CreateVector(shape.data(), shape.size()), weights_bytes_));
    weights_bytes_ += RoundUp(stored.size, kAlignment);
    encoded_.constants.push_back(std::move(stored));
  }

  // `ports` is empty for an inner region.
  Result<Offsets<schema::ValueInfo>> Describe(const std::vector<graph::Value*>& values,
                                              std::span<const graph::Port> ports) {
    Offsets<schema::ValueInfo> infos;
    for (size_t i = 0; i < values.size(); ++i) {
      const graph::Value& value = *values[i];
      const graph::Port port = ports.empty() ? graph::Port() : ports[i];
      std::vector<int64_t> shape;
      for (const graph::Dim& dim : value.shape()) shape.push_back(dim.number().value_or(-1));
      Offsets<flatbuffers::String> names;
      if (port.dim_names.size() == shape.size()) {
        for (size_t axis = 0; axis < shape.size(); ++axis) {
          names.push_back(builder_.CreateSharedString(shape[axis] < 0 ? port.dim_names[axis] : ""));
        }
      }
      std::vector<uint8_t> containers;
      for (const ValueKind kind : port.containers) containers.push_back(static_cast<uint8_t>(kind));
      int32_t default_constant = -1;
      if (port.default_value != nullptr) {
        TIERCEL_ASSIGN(default_constant, ConstantIndex(*port.default_value));
      }
      infos.push_back(schema::CreateValueInfoDirect(
          builder_, ports.empty() ? nullptr : port.name.c_str(), static_cast<uint8_t>(value.type()),
          value.has_rank() ? &shape : nullptr, names.empty() ? nullptr : &names,
          containers.empty() ? nullptr : &containers, static_cast<uint8_t>(port.key_type),
          default_constant, port.usual_shape.empty() ? nullptr : &port.usual_shape));
    }
    return infos;
  }

  std::vector<uint32_t> Numbers(const std::vector<graph::Value*>& values) const {
    std::vector<uint32_t> numbers;
    for (const graph::Value* value : values) numbers.push_back(numbers_.at(value));
    return numbers;
  }

  flatbuffers::Offset<schema::Step> EncodeStep(const graph::Node& node) {
    const Offsets<schema::Field> fields = WriteFields(node.op(), builder_);
    const std::vector<uint32_t> inputs = Numbers(node.inputs());
    std::vector<uint32_t> regions;
    for (const graph::Region* region : node.regions()) {
      regions.push_back(static_cast<uint32_t>(queue_.size()));
      queue_.push_back(region);
    }
    Offsets<flatbuffers::String> sources;
    for (const std::string_view name : node.sources) {
      sources.push_back(builder_.CreateSharedString(name.data(), name.size()));
    }
    for (const graph::Value* output : node.outputs()) numbers_.emplace(output, numbers_.size());
    return schema::CreateStepDirect(builder_, IdOf(node.op()), fields.empty() ? nullptr : &fields,
                                    &inputs, static_cast<uint32_t>(node.outputs().size()),
                                    regions.empty() ? nullptr : &regions, &sources, node.keep_fp32,
                                    node.group ? static_cast<uint8_t>(node.group->kind) : 0,
                                    node.group ? static_cast<uint8_t>(node.group->size) : 0);
  }

  Result<flatbuffers::Offset<schema::Region>> EncodeRegion(const graph::Region& region) {
    numbers_.clear();
    for (const graph::Value* value : region.parameters()) numbers_.emplace(value, numbers_.size());
    std::vector<uint32_t> constants;
    const auto number_constants = [&](const std::vector<graph::Value*>& values) -> Status {
      for (const graph::Value* value : values) {
        if (!value->is_constant() || !numbers_.emplace(value, numbers_.size()).second) continue;
        TIERCEL_ASSIGN(constants.emplace_back(), ConstantIndex(*value));
      }
      return {};
    };
    const std::vector<graph::Node*> nodes = region.nodes();
    for (const graph::Node* node : nodes) TIERCEL_TRY(number_constants(node->inputs()));
    TIERCEL_TRY(number_constants(region.results()));

    Offsets<schema::Step> steps;
    for (const graph::Node* node : nodes) steps.push_back(EncodeStep(*node));
    using Ports = std::span<const graph::Port>;
    const bool is_main = &region == &graph_.main();
    TIERCEL_ASSIGN(const auto parameters,
                   Describe(region.parameters(), is_main ? graph_.inputs() : Ports()));
    TIERCEL_ASSIGN(const auto result_infos,
                   Describe(region.results(), is_main ? graph_.outputs() : Ports()));
    const std::vector<uint32_t> results = Numbers(region.results());
    return schema::CreateRegionDirect(builder_, &parameters, &constants, &steps, &results,
                                      &result_infos);
  }

  const graph::Graph& graph_;
  Precision precision_;
  flatbuffers::FlatBufferBuilder builder_;
  EncodedGraph encoded_;
  std::vector<const graph::Region*> queue_;
  Offsets<schema::Constant> constants_;
  std::unordered_map<const graph::Value*, uint32_t> constant_indices_;
  std::map<std::tuple<size_t, DType, DType, std::string_view>, const graph::Value*>
      first_by_opening_;
  uint64_t weights_bytes_ = 0;
  std::unordered_map<const graph::Value*, uint32_t> numbers_;  // In the current region.
};

}  // namespace

std::array<std::span<const std::byte>, 2> StoredConstant::pieces() const {
  static constexpr std::byte kZeros[kAlignment] = {};
  return {{{bytes.get(), size}, {kZeros, RoundUp(size, kAlignment) - size}}};
}

Result<EncodedGraph> EncodeGraph(const graph::Graph& graph, Precision precision) {
  return Encoder(graph, precision).Run();
}

}  // namespace tiercel::format
