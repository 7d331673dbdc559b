#include <memory>

#include "convert/compile.h"
#include "convert/model_files.h"
#include "convert/scratch_file.h"
#include "convert/source.h"
#include "convert/text/attachments.h"
#include "dnn/core/allocator.h"
#include "dnn/platform/process.h"
#include "serialization/format/atomic_file.h"
#include "tiercel/tiercel_convert.h"

struct tiercel_bytes {
  tiercel::Allocator allocator;
  tiercel::Buffer buffer;
  std::unique_ptr<tiercel::ScratchFile> file;  // Instead of the buffer.
  const std::byte* data = nullptr;
  size_t size = 0;
};

namespace tiercel {
namespace {

Result<format::FileImage> ConvertTestCases(const char* path) {
  TIERCEL_TRY(RequireArgument(path, "source_path"));
  return Compile(path, nullptr, [&](const onnx::ImportOptions&) { return ImportTestCases(path); });
}

Result<format::FileImage> ConvertTokenizer(const char* path) {
  TIERCEL_TRY(RequireArgument(path, "source_path"));
  return Compile(path, nullptr,
                 [&](const onnx::ImportOptions&) { return text::ImportTokenizer(path); });
}

Result<format::FileImage> ConvertFile(const char* path, const tiercel_convert_options* options) {
  TIERCEL_TRY(RequireArgument(path, "source_path"));
  return Compile(path, options,
                 [&](const onnx::ImportOptions& how) { return ImportFile(path, how); });
}

Status ClearResult(tiercel_bytes** out) {
  TIERCEL_TRY(RequireArgument(out, "out"));
  *out = nullptr;
  return {};
}

// The C library would keep the pages of the graph's weights.
void DropWeights(format::FileImage& image) {
  const bool is_large = image.size() >= ScratchFile::kLeastBytes;
  image = {};
  if (is_large) platform::TrimHeap();
}

Status ToBytes(Result<format::FileImage> image, tiercel_bytes** out) {
  if (!image.ok()) return std::move(image).status();
  auto bytes = std::make_unique<tiercel_bytes>();
  bytes->size = image->size();
  TIERCEL_TRY(bytes->buffer.Reserve(bytes->allocator, bytes->size));
  image->CopyTo(bytes->buffer.data());
  bytes->data = bytes->buffer.data();
  *out = bytes.release();
  DropWeights(*image);
  return {};
}

// A Model reads a file's weights into their packed form, and so holds them only once. A model
// that came from memory may be a secret, and never takes this way.
Status ToScratchBytes(Result<format::FileImage> image, tiercel_bytes** out) {
  auto bytes = std::make_unique<tiercel_bytes>();
  if (image.ok() && image->size() >= ScratchFile::kLeastBytes)
    bytes->file = ScratchFile::Write(image->pieces());
  if (bytes->file == nullptr) return ToBytes(std::move(image), out);
  bytes->data = bytes->file->data();
  bytes->size = image->size();
  *out = bytes.release();
  DropWeights(*image);
  return {};
}

Status WriteFile(const char* source, const char* target, const tiercel_convert_options* options) {
  TIERCEL_TRY(RequireArgument(target, "target_path"));
  TIERCEL_TRY(RequireArgument(source, "source_path"));
  TIERCEL_TRY(format::CheckOutputPath(target, format::kTierFile, ModelFiles(source)));
  TIERCEL_ASSIGN(const format::FileImage image, ConvertFile(source, options));
  return image.WriteAtomically(target);
}

}  // namespace
}  // namespace tiercel

tiercel_error* tiercel_convert_file(const char* source_path, const char* target_path,
                                    const tiercel_convert_options* options) {
  return tiercel::Guarded(source_path,
                          [&] { return tiercel::WriteFile(source_path, target_path, options); });
}

tiercel_error* tiercel_convert_file_to_bytes(const char* source_path,
                                             const tiercel_convert_options* options,
                                             tiercel_bytes** out) {
  return tiercel::Guarded(source_path, [&] {
    TIERCEL_TRY(tiercel::ClearResult(out));
    return tiercel::ToScratchBytes(tiercel::ConvertFile(source_path, options), out);
  });
}

tiercel_error* tiercel_convert_memory(const void* data, size_t size,
                                      const tiercel_convert_options* options, tiercel_bytes** out) {
  constexpr const char* kSource = "the model in memory";
  return tiercel::Guarded(kSource, [&] {
    TIERCEL_TRY(tiercel::ClearResult(out));
    if (size != 0) TIERCEL_TRY(tiercel::RequireArgument(data, "data"));
    const auto import = [&](const tiercel::onnx::ImportOptions& how) {
      return tiercel::ImportMemory({static_cast<const std::byte*>(data), size}, how);
    };
    return tiercel::ToBytes(tiercel::Compile(kSource, options, import), out);
  });
}

tiercel_error* tiercel_convert_test_cases(const char* source_path, tiercel_bytes** out) {
  return tiercel::Guarded(source_path, [&] {
    TIERCEL_TRY(tiercel::ClearResult(out));
    return tiercel::ToBytes(tiercel::ConvertTestCases(source_path), out);
  });
}

tiercel_error* tiercel_convert_tokenizer(const char* source_path, tiercel_bytes** out) {
  return tiercel::Guarded(source_path, [&] {
    TIERCEL_TRY(tiercel::ClearResult(out));
    return tiercel::ToBytes(tiercel::ConvertTokenizer(source_path), out);
  });
}

const void* tiercel_bytes_data(const tiercel_bytes* bytes) {
  return bytes != nullptr ? bytes->data : nullptr;
}
size_t tiercel_bytes_size(const tiercel_bytes* bytes) { return bytes != nullptr ? bytes->size : 0; }
int tiercel_bytes_descriptor(const tiercel_bytes* bytes) {
  return bytes != nullptr && bytes->file != nullptr ? bytes->file->descriptor() : -1;
}
void tiercel_bytes_free(tiercel_bytes* bytes) { delete bytes; }
