#include "lite/model/model_file.h"

#include <algorithm>
#include <cstring>

#include "dnn/cpu/runtime/threads.h"
#include "serialization/format/reader.h"

namespace tiercel::lite {
namespace {

// So few weights are cheaper to hold twice than to keep a file open for.
constexpr size_t kMaxCopiedBytes = 256 << 10;
// A huge page, so that two threads seldom wait for the same one to be cleared.
constexpr size_t kBytesPerTask = 2 << 20;

}  // namespace

// NOLINTNEXTLINE(*-virtual-class-destructor): a BumpAllocator knows each object's class.
class ModelFile::Weight final : public StoredElements {
 public:
  Weight(const ModelFile& file, uint64_t offset, size_t bytes)
      : file_(file), offset_(offset), bytes_(bytes) {}

  Status Read(size_t offset, std::span<std::byte> target) const override {
    return file_.weights_.Read(offset_ + offset, target).In("%s", file_.name_);
  }

  Status ReadAll(void* target) const override {
    const auto tasks = static_cast<int64_t>(CeilDiv(bytes_, kBytesPerTask));
    return cpu::ParallelTry(file_.threads_, tasks, [&](int64_t task, int /*slot*/) {
      const size_t begin = task * kBytesPerTask;
      return Read(begin, {static_cast<std::byte*>(target) + begin,
                          std::min(kBytesPerTask, bytes_ - begin)});
    });
  }

  Result<const void*> InPlace() const override {
    const std::byte* section = file_.weights_in_place_;
    if (section == nullptr) return nullptr;
    TIERCEL_TRY(file_.weights_.CheckInPlace(section, offset_, bytes_).In("%s", file_.name_));
    return section + offset_;
  }

 private:
  const ModelFile& file_;
  uint64_t offset_;
  size_t bytes_;
};

Result<format::Program> ModelFile::Open(ModelSource source, const FileOptions& options,
                                        BumpAllocator& pool) {
  external_ = std::move(source.external);
  bytes_ = std::move(source.bytes);
  TIERCEL_ASSIGN(const auto name, pool.Copy(std::span(source.name, std::strlen(source.name) + 1)));
  name_ = name.data();
  TIERCEL_ASSIGN(const format::Program program, format::ReadProgram(bytes_, pool));
  weights_ = format::WeightSection(bytes_, program.header, program.weight_checksums);
  if (options.copy_file || weights_.size() <= kMaxCopiedBytes) {
    TIERCEL_TRY(CopyWeights(program.constants, pool));
    return program;
  }
  if (options.verify_weights || !weights_.has_block_checksums()) TIERCEL_TRY(weights_.Scan(pool));
  if (options.map_file) TIERCEL_TRY(Map(program.header.weights_offset));
  TIERCEL_TRY(DeferWeights(program.constants, pool));
  return program;
}

Status ModelFile::CopyWeights(std::span<format::ConstantInfo> constants, BumpAllocator& pool) {
  TIERCEL_TRY(copy_.Reserve(pool.allocator(), weights_.size()));
  TIERCEL_TRY(weights_.ReadWhole(copy_.data()));
  for (format::ConstantInfo& constant : constants) {
    constant.stored.data = copy_.data() + constant.offset;
  }
  bytes_ = format::FileBytes();
  external_ = ExternalBytes();
  return {};
}

Status ModelFile::DeferWeights(std::span<format::ConstantInfo> constants, BumpAllocator& pool) {
  for (format::ConstantInfo& constant : constants) {
    const size_t bytes = constant.stored.bytes();
    if (bytes > kMaxResidentBytes) {
      TIERCEL_ASSIGN(constant.stored.stored, pool.New<Weight>(*this, constant.offset, bytes));
      continue;
    }
    TIERCEL_ASSIGN(void* data, pool.Allocate(RoundUp(bytes + 1, kAlignment)));
    TIERCEL_TRY(weights_.Read(constant.offset, {static_cast<std::byte*>(data), bytes}));
    constant.stored.data = data;
  }
  return {};
}

// Bytes that are not aligned cannot be used where they lie, and are read like any others.
Status ModelFile::Map(uint64_t weights_offset) {
  const std::byte* start = bytes_.memory();
  if (start == nullptr) {
    TIERCEL_ASSIGN(mapping_, format::MappedFile::Map(bytes_));
    start = mapping_.bytes().data();
  }
  if (reinterpret_cast<uintptr_t>(start) % kAlignment == 0) {
    weights_in_place_ = start + weights_offset;
  }
  return {};
}

}  // namespace tiercel::lite
