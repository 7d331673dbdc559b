#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "dnn/core/bump_allocator.h"
#include "serialization/format/file_bytes.h"
#include "serialization/format/program.h"
#include "serialization/format/weight_section.h"

namespace tiercel::lite {

// A caller's bytes, given back on destruction.
class ExternalBytes {
 public:
  ExternalBytes() = default;
  ExternalBytes(std::span<const std::byte> bytes, void (*release)(void*), void* context)
      : bytes_(bytes), release_(release), context_(context) {}
  ExternalBytes(ExternalBytes&& other) noexcept { *this = std::move(other); }
  ExternalBytes& operator=(ExternalBytes&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(release_, other.release_);
    std::swap(context_, other.context_);
    return *this;
  }
  ~ExternalBytes() {
    if (release_ != nullptr) release_(context_);
  }

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  std::span<const std::byte> bytes_;
  void (*release_)(void*) = nullptr;
  void* context_ = nullptr;
};

// What a Model is loaded from.
struct ModelSource {
  const char* name;  // For messages. Read only while loading.
  format::FileBytes bytes;
  ExternalBytes external = {};  // If `bytes` borrows from it.
};

// See the members of these names in tiercel_model_options.
struct FileOptions {
  bool verify_weights = false;
  bool copy_file = false;
  bool map_file = false;
};

// A Model's hold on its .tier file. The graph and the small constants are read at once, and each
// other weight when a plan first needs it.
class ModelFile {
 public:
  ModelFile() = default;
  ModelFile(const ModelFile&) = delete;
  ModelFile& operator=(const ModelFile&) = delete;

  // The result, with every constant's `data` or `stored` set, lasts as long as this and `pool`.
  Result<format::Program> Open(ModelSource source, const FileOptions& options, BumpAllocator& pool);
  // For reading large weights. The Model has a claim on that many.
  void set_threads(int threads) { threads_ = threads; }

 private:
  class Weight;

  Status CopyWeights(std::span<format::ConstantInfo> constants, BumpAllocator& pool);
  Status DeferWeights(std::span<format::ConstantInfo> constants, BumpAllocator& pool);
  Status Map(uint64_t weights_offset);

  const char* name_ = "";
  ExternalBytes external_;
  format::FileBytes bytes_;
  format::WeightSection weights_;
  format::MappedFile mapping_;
  const std::byte* weights_in_place_ = nullptr;
  Buffer copy_;
  int threads_ = 1;
};

}  // namespace tiercel::lite
