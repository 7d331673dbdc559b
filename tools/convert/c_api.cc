#include <exception>
#include <filesystem>
#include <memory>
#include <new>

#include "dnn/core/allocator.h"
#include "graph/optimizer.h"
#include "lite/c_error.h"
#include "serialization/format/mapped_file.h"
#include "serialization/format/writer.h"
#include "serialization/mge/importer.h"
#include "serialization/onnx/importer.h"
#include "tiercel/tiercel_convert.h"

struct tiercel_bytes {
  tiercel::Allocator allocator;
  tiercel::Buffer buffer;
  size_t size = 0;
};

namespace tiercel {
namespace {

// No exception may cross the C API.
template <class Action>
tiercel_error* Guarded(const char* source, const Action& action) {
  try {
    return ToCError(action());
  } catch (const std::bad_alloc&) {
    return ToCError(Error(StatusCode::kOutOfMemory, "%s: out of memory while converting", source));
  } catch (const std::exception& exception) {
    return ToCError(Error(StatusCode::kInternal, "%s: %s", source, exception.what()));
  } catch (...) {
    return ToCError(Error(StatusCode::kInternal, "%s: an unknown exception", source));
  }
}

Result<format::FileImage> Compile(Result<graph::Graph> graph, bool optimize, Precision precision) {
  if (!graph.ok()) return std::move(graph).status();
  graph::OptimizeOptions options;
  options.optimize = optimize;
  TIERCEL_TRY(graph::Optimize(*graph, options));
  return format::FileImage::Encode(*graph, precision);
}

// `source` names the model in messages.
template <class Import>
Result<format::FileImage> Convert(const char* source, const tiercel_convert_options* given,
                                  const Import& import) {
  TIERCEL_ASSIGN(const tiercel_convert_options options, ReadOptions(given));
  TIERCEL_ASSIGN(const Precision precision, ParsePrecision(options.precision, Precision::kFp32));
  onnx::ImportOptions import_options = {{}, options.freeze_defaults != 0};
  for (size_t i = 0; i < options.custom_operator_count; ++i) {
    TIERCEL_TRY(RequireArgument(options.custom_operators, "custom_operators"));
    TIERCEL_TRY(RequireArgument(options.custom_operators[i], "custom_operators[i]"));
    import_options.custom_operators.emplace(options.custom_operators[i]);
  }
  Result<format::FileImage> image =
      Compile(import(import_options), options.skip_optimization == 0, precision);
  if (!image.ok()) return std::move(image).status().In("%s", source);
  return image;
}

Result<graph::Graph> ImportFile(const char* path, const onnx::ImportOptions& options) {
  TIERCEL_ASSIGN(const format::MappedFile file, format::MappedFile::Open(path));
  if (mge::Recognizes(file.bytes(), path)) return mge::Import(file.bytes());
  return onnx::ImportFile(path, options);
}

Result<graph::Graph> ImportMemory(std::span<const std::byte> file,
                                  const onnx::ImportOptions& options) {
  return mge::Recognizes(file, "") ? mge::Import(file) : onnx::ImportMemory(file, options);
}

Result<format::FileImage> ConvertTestCases(const char* path) {
  TIERCEL_TRY(RequireArgument(path, "source_path"));
  return Convert(path, nullptr, [&](const onnx::ImportOptions&) -> Result<graph::Graph> {
    TIERCEL_ASSIGN(const format::MappedFile file, format::MappedFile::Open(path));
    return mge::ImportTestCases(file.bytes());
  });
}

Result<format::FileImage> ConvertFile(const char* path, const tiercel_convert_options* options) {
  TIERCEL_TRY(RequireArgument(path, "source_path"));
  return Convert(path, options,
                 [&](const onnx::ImportOptions& how) { return ImportFile(path, how); });
}

Status ClearResult(tiercel_bytes** out) {
  TIERCEL_TRY(RequireArgument(out, "out"));
  *out = nullptr;
  return {};
}

Status ToBytes(Result<format::FileImage> image, tiercel_bytes** out) {
  if (!image.ok()) return std::move(image).status();
  auto bytes = std::make_unique<tiercel_bytes>();
  bytes->size = image->size();
  TIERCEL_TRY(bytes->buffer.Reserve(bytes->allocator, bytes->size));
  image->CopyTo(bytes->buffer.data());
  *out = bytes.release();
  return {};
}

Status WriteFile(const char* source, const char* target, const tiercel_convert_options* options) {
  TIERCEL_TRY(RequireArgument(target, "target_path"));
  std::error_code absent;
  if (source != nullptr && std::filesystem::equivalent(source, target, absent)) {
    return Error(StatusCode::kInvalidArgument,
                 "%s: expected another file as the target, found the source model itself", target);
  }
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
    return tiercel::ToBytes(tiercel::ConvertFile(source_path, options), out);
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
    return tiercel::ToBytes(tiercel::Convert(kSource, options, import), out);
  });
}

tiercel_error* tiercel_convert_test_cases(const char* source_path, tiercel_bytes** out) {
  return tiercel::Guarded(source_path, [&] {
    TIERCEL_TRY(tiercel::ClearResult(out));
    return tiercel::ToBytes(tiercel::ConvertTestCases(source_path), out);
  });
}

const void* tiercel_bytes_data(const tiercel_bytes* bytes) { return bytes->buffer.data(); }
size_t tiercel_bytes_size(const tiercel_bytes* bytes) { return bytes->size; }
void tiercel_bytes_free(tiercel_bytes* bytes) { delete bytes; }
