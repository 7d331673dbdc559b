#include "serialization/format/reader.h"

#include <cinttypes>
#include <cstdio>

#include "dnn/core/groups.h"
#include "serialization/format/header.h"
#include "serialization/format/op_reader.h"
#include "serialization/format/schema_generated.h"
#include "serialization/format/structure.h"

namespace tiercel::format {
namespace {

constexpr StatusCode kInvalid = StatusCode::kInvalidModel;

Status NotATierFile(std::span<const std::byte> file) {
  if (file.empty()) return Error(kInvalid, "expected a .tier file, found an empty one");
  char found[3 * sizeof(kMagic) + 1] = {};
  for (size_t i = 0; i < std::min(file.size(), sizeof(kMagic)); ++i) {
    std::snprintf(found + 3 * i, 4, " %02x", static_cast<unsigned>(file[i]));
  }
  return Error(kInvalid,
               "expected a .tier file, which begins 89 54 49 45 52 0d 0a 1a, found%s; an ONNX "
               "model must be converted first",
               found);
}

Result<Header> ReadHeader(const FileBytes& file) {
  Header header;
  const std::span bytes = std::as_writable_bytes(std::span(&header, 1));
  const std::span magic = bytes.first(std::min<uint64_t>(file.size(), sizeof(kMagic)));
  TIERCEL_TRY(file.Read(0, magic));
  if (!StartsWithMagic(magic)) return NotATierFile(magic);
  TIERCEL_TRY(file.Read(0, bytes));
  if (header.version != kFormatVersion) {
    return Error(StatusCode::kUnsupported,
                 "expected format version %" PRIu32 ", found %" PRIu32
                 "; the file needs a newer Tiercel",
                 kFormatVersion, header.version);
  }
  TIERCEL_TRY(VerifyChecksum("header", header.header_checksum, HeaderChecksum(header)));
  uint64_t end = 0;
  if (header.graph_bytes >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      header.weights_offset < sizeof(header) + header.graph_bytes ||
      header.weights_offset % kAlignment != 0 ||
      __builtin_add_overflow(header.weights_offset, header.weights_bytes, &end)) {
    return Error(kInvalid, "the header's sections overlap or are misaligned");
  }
  TIERCEL_TRY(file.Read(end, {}));
  return header;
}

Result<std::span<const std::byte>> ReadGraph(const FileBytes& file, const Header& header,
                                             BumpAllocator& pool) {
  TIERCEL_ASSIGN(void* memory, pool.Allocate(header.graph_bytes));
  const std::span graph(static_cast<std::byte*>(memory), header.graph_bytes);
  TIERCEL_TRY(file.Read(sizeof(header), graph));
  TIERCEL_TRY(VerifyChecksum("graph", header.graph_checksum, Checksum(graph)));
  flatbuffers::Verifier::Options limits;
  // Tables can be shared, so without this a small file could describe a huge model.
  limits.max_tables = static_cast<uint32_t>(graph.size() / sizeof(uint32_t));
  flatbuffers::Verifier verifier(static_cast<const uint8_t*>(memory), graph.size(), limits);
  if (!schema::VerifyModelBuffer(verifier)) return Error(kInvalid, "the graph is malformed");
  return graph;
}

Result<std::span<const uint64_t>> ReadWeightChecksums(const schema::Model& model,
                                                      const Header& header) {
  const auto* list = model.weight_checksums();
  if (list == nullptr || list->empty()) return std::span<const uint64_t>();
  const uint64_t blocks = CeilDiv(header.weights_bytes, kWeightBlockBytes);
  if (list->size() != blocks || reinterpret_cast<uintptr_t>(list->data()) % sizeof(uint64_t) != 0) {
    return Error(kInvalid, "the list of the weights' checksums is malformed");
  }
  return std::span(list->data(), list->size());
}

const char* TextOf(const flatbuffers::String* text) { return text != nullptr ? text->c_str() : ""; }

Result<DType> ReadType(uint8_t number) {
  if (IsValid(static_cast<DType>(number))) return static_cast<DType>(number);
  return Error(StatusCode::kUnsupported, "element type %d needs a newer Tiercel", number);
}

Status ReadContainers(const schema::ValueInfo& stored, ValueInfo& info) {
  for (const uint8_t number : SpanOf(stored.containers())) {
    const auto kind = static_cast<ValueKind>(number);
    if (kind == ValueKind::kTensor || kind > ValueKind::kMap || info.containers.full()) {
      return Error(StatusCode::kUnsupported, "the type of '%s' needs a newer Tiercel", info.name);
    }
    info.containers.push_back(kind);
    if (kind != ValueKind::kMap) continue;
    TIERCEL_ASSIGN(info.key_type, ReadType(stored.key_type()));
  }
  return {};
}

Result<const ConstantInfo*> FindConstant(std::span<const ConstantInfo> constants, uint32_t index) {
  if (index < constants.size()) return &constants[index];
  return Error(kInvalid, "a region uses constant %" PRIu32 " of %zu", index, constants.size());
}

Result<ValueInfo> ReadValueInfo(const schema::ValueInfo& stored,
                                std::span<const ConstantInfo> constants) {
  ValueInfo info;
  info.name = TextOf(stored.name());
  info.ranked = stored.shape() != nullptr;
  TIERCEL_ASSIGN(info.type, ReadType(stored.type()));
  TIERCEL_ASSIGN(info.shape, ReadDims(stored.shape()));
  TIERCEL_ASSIGN(info.usual_shape, ReadDims(stored.usual_shape()));
  if (info.usual_shape.size() != info.shape.size()) info.usual_shape = info.shape;
  TIERCEL_TRY(ReadContainers(stored, info));
  if (stored.default_constant() >= 0) {
    TIERCEL_ASSIGN(info.default_value, FindConstant(constants, stored.default_constant()));
  }
  const auto* names = stored.dim_names();
  for (int i = 0; i < info.shape.size(); ++i) {
    if (info.shape[i] < -1) {
      return Error(kInvalid, "'%s' has the shape %s", info.name, DimsText(info.shape).c_str());
    }
    const bool named = names != nullptr && static_cast<size_t>(i) < names->size();
    info.dim_names.push_back(named ? TextOf(names->Get(i)) : "");
  }
  return info;
}

Result<ConstantInfo> ReadConstant(const schema::Constant& stored, uint64_t weights_bytes) {
  ConstantInfo info;
  TIERCEL_ASSIGN(info.type, ReadType(stored.type()));
  TIERCEL_ASSIGN(info.stored.type, ReadType(stored.stored_type()));
  TIERCEL_ASSIGN(info.shape, ReadDims(stored.shape()));
  // Kernels that pack weights know no other difference between the two types.
  const bool narrowed = info.type == DType::kFloat32 && IsHalfWidth(info.stored.type);
  if (!IsValidShape(info.shape) || (info.stored.type != info.type && !narrowed)) {
    return Error(kInvalid, "a %s constant of shape %s cannot be stored as %s", NameOf(info.type),
                 DimsText(info.shape).c_str(), NameOf(info.stored.type));
  }
  info.stored.elements = ElementCount(info.shape);
  const uint64_t bytes = info.stored.elements * SizeOf(info.stored.type);
  if (stored.offset() % kAlignment != 0 || stored.offset() > weights_bytes ||
      bytes > weights_bytes - stored.offset()) {
    return Error(kInvalid,
                 "a constant of %" PRIu64 " bytes at offset %" PRIu64
                 " is misaligned or outside the %" PRIu64 " bytes of weights",
                 bytes, stored.offset(), weights_bytes);
  }
  info.offset = stored.offset();
  return info;
}

Result<EqualDims> ReadEqualDims(const schema::EqualDims* stored) {
  return EqualDims{stored->input(), stored->axis(), stored->other_input(), stored->other_axis()};
}

Result<const char*> ReadString(const flatbuffers::String* stored) { return stored->c_str(); }

Result<MetadataEntry> ReadEntry(const schema::Entry* stored) {
  return MetadataEntry{stored->key()->c_str(), stored->value()->c_str()};
}

// Reads each table of a list into the pool.
template <class T, class Stored, class Read>
Result<std::span<T>> ReadAll(const flatbuffers::Vector<Stored>& list, BumpAllocator& pool,
                             Read read) {
  TIERCEL_ASSIGN(const std::span<T> items, pool.NewArray<T>(list.size()));
  for (uint32_t i = 0; i < list.size(); ++i) {
    TIERCEL_ASSIGN(items[i], read(list.Get(i)));
  }
  return items;
}

Status ReadStep(const schema::Step& stored, BumpAllocator& pool, Step& step) {
  const auto* names = stored.source_names();
  if (names != nullptr && names->size() != 0) step.name = TextOf(names->Get(0));
  step.inputs = SpanOf(stored.inputs());
  step.output_count = stored.output_count();
  step.regions = SpanOf(stored.regions());
  step.keep_fp32 = stored.keep_fp32();
  // Members can always run singly, so a kind of group from a later release is passed over.
  step.group_kind = static_cast<GroupKind>(stored.group_kind());
  step.group_size = IsValid(step.group_kind) ? stored.group_size() : 0;
  return ReadOp(stored, pool, step.op).In("node '%s'", step.name);
}

Result<Region> ReadRegion(const schema::Region& stored, std::span<const ConstantInfo> constants,
                          std::span<Step> steps, BumpAllocator& pool) {
  const auto read_info = [&](const schema::ValueInfo* info) {
    return ReadValueInfo(*info, constants);
  };
  const auto find_constant = [&](uint32_t index) { return FindConstant(constants, index); };
  Region region;
  TIERCEL_ASSIGN(region.parameters, ReadAll<ValueInfo>(*stored.parameters(), pool, read_info));
  TIERCEL_ASSIGN(region.result_infos, ReadAll<ValueInfo>(*stored.result_infos(), pool, read_info));
  TIERCEL_ASSIGN(region.constants,
                 ReadAll<const ConstantInfo*>(*stored.constants(), pool, find_constant));
  region.results = SpanOf(stored.results());
  region.steps = steps;
  uint64_t value_count = region.parameters.size() + region.constants.size();
  for (uint32_t i = 0; i < steps.size(); ++i) {
    TIERCEL_TRY(ReadStep(*stored.steps()->Get(i), pool, steps[i]));
    steps[i].first_output = static_cast<uint32_t>(value_count);
    value_count += steps[i].output_count;
    if (value_count > INT32_MAX) return Error(kInvalid, "a region has too many values");
  }
  region.value_count = static_cast<uint32_t>(value_count);
  return region;
}

}  // namespace

Result<Program> ReadProgram(const FileBytes& file, BumpAllocator& pool) {
  Program program;
  TIERCEL_ASSIGN(program.header, ReadHeader(file));
  TIERCEL_ASSIGN(const std::span graph, ReadGraph(file, program.header, pool));
  program.graph = graph.data();
  const schema::Model& model = *schema::GetModel(program.graph);
  TIERCEL_ASSIGN(program.weight_checksums, ReadWeightChecksums(model, program.header));
  program.precision = static_cast<Precision>(model.precision());
  if (!IsValid(program.precision)) {
    return Error(StatusCode::kUnsupported, "precision %d needs a newer Tiercel", model.precision());
  }
  TIERCEL_ASSIGN(const std::span<ConstantInfo> constants,
                 ReadAll<ConstantInfo>(*model.constants(), pool, [&](const schema::Constant* c) {
                   return ReadConstant(*c, program.header.weights_bytes);
                 }));
  program.constants = constants;
  size_t step_count = 0;
  for (const schema::Region* region : *model.regions()) step_count += region->steps()->size();
  TIERCEL_ASSIGN(std::span<Step> unread, pool.NewArray<Step>(step_count));
  program.steps = unread;
  TIERCEL_ASSIGN(program.regions,
                 ReadAll<Region>(*model.regions(), pool, [&](const schema::Region* region) {
                   const std::span<Step> steps = unread.first(region->steps()->size());
                   unread = unread.subspan(steps.size());
                   return ReadRegion(*region, constants, steps, pool);
                 }));
  TIERCEL_ASSIGN(program.equal_dims, ReadAll<EqualDims>(*model.equal_dims(), pool, ReadEqualDims));
  TIERCEL_ASSIGN(program.strings, ReadAll<const char*>(*model.strings(), pool, ReadString));
  TIERCEL_ASSIGN(program.metadata, ReadAll<MetadataEntry>(*model.metadata(), pool, ReadEntry));
  TIERCEL_TRY(VerifyStructure(program, pool.allocator()));
  return program;
}

}  // namespace tiercel::format
