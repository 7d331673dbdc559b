// Tiercel's converter for C++17 and later, and loading of a model in any format.
#pragma once

#include <cstddef>
#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tiercel/tiercel.hpp"
#include "tiercel/tiercel_convert.h"

namespace tiercel {
inline namespace v1 {

// See tiercel_convert_options.
struct ConvertOptions {
  std::string precision = {};
  bool optimize = true;
  bool freeze_defaults = false;
  std::vector<std::string> custom_operators = {};
  std::vector<std::string> fp32_nodes = {};
  std::vector<std::string> disabled_rewrites = {};
  size_t rewrite_limit = 0;
  // Neither may throw.
  std::function<void(const char* name)> on_rewrite = {};
  std::function<void(const tiercel_blocker&)> on_blocker = {};
  bool allow_newer_opsets = false;
  bool skip_padding = false;
};

namespace convert_detail {

inline std::vector<const char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  return pointers;
}

inline void OnRewrite(void* options, const char* name) {
  static_cast<ConvertOptions*>(options)->on_rewrite(name);
}

inline void OnBlocker(void* options, const tiercel_blocker* blocker) {
  static_cast<ConvertOptions*>(options)->on_blocker(*blocker);
}

// Calls `convert` with the C API's form of the options, and throws its error.
template <typename ConvertWith>
void WithCOptions(const ConvertOptions& options, const ConvertWith& convert) {
  const std::vector<const char*> operators = Pointers(options.custom_operators);
  const std::vector<const char*> fp32_nodes = Pointers(options.fp32_nodes);
  const std::vector<const char*> rewrites = Pointers(options.disabled_rewrites);
  tiercel_convert_options c_options = {};
  c_options.struct_size = sizeof(c_options);
  c_options.precision = options.precision.c_str();
  c_options.skip_optimization = !options.optimize;
  c_options.freeze_defaults = options.freeze_defaults;
  c_options.custom_operators = operators.data();
  c_options.custom_operator_count = operators.size();
  c_options.fp32_nodes = fp32_nodes.data();
  c_options.fp32_node_count = fp32_nodes.size();
  c_options.disabled_rewrites = rewrites.data();
  c_options.disabled_rewrite_count = rewrites.size();
  c_options.rewrite_limit = options.rewrite_limit;
  c_options.on_rewrite = options.on_rewrite ? OnRewrite : nullptr;
  c_options.on_blocker = options.on_blocker ? OnBlocker : nullptr;
  c_options.context = const_cast<ConvertOptions*>(&options);
  c_options.allow_newer_opsets = options.allow_newer_opsets;
  c_options.skip_padding = options.skip_padding;
  ThrowIfError(convert(&c_options));
}

inline ConvertOptions ForLoading(const ModelOptions& options, bool optimize,
                                 bool allow_newer_opsets) {
  ConvertOptions result = {"", optimize};
  result.allow_newer_opsets = allow_newer_opsets;
  for (const CustomOperator& op : options.operators) result.custom_operators.push_back(op.name);
  return result;
}

inline std::shared_ptr<tiercel_bytes> Own(tiercel_bytes* bytes) {
  return {bytes, tiercel_bytes_free};
}

inline Model LoadConverted(const std::shared_ptr<tiercel_bytes>& bytes,
                           const ModelOptions& options) {
  if (const int descriptor = tiercel_bytes_descriptor(bytes.get()); descriptor >= 0) {
    return Model::LoadDescriptor(descriptor, 0, 0, options);
  }
  ModelOptions in_place = options;
  in_place.map_file = !options.copy_file;  // Nobody else has these bytes.
  return Model::LoadMemory({bytes, tiercel_bytes_data(bytes.get())},
                           tiercel_bytes_size(bytes.get()), in_place);
}

// A file that cannot be opened is not one; the converter then reports why.
inline bool IsTierFile(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "rb");
  if (file == nullptr) return false;
  char start[8];
  const size_t size = std::fread(start, 1, sizeof(start), file);
  std::fclose(file);
  return tiercel_is_tier_data(start, size) != 0;
}

inline void RequireOptimize(bool optimize, const std::string& what) {
  if (optimize) return;
  throw Error(TIERCEL_INVALID_ARGUMENT,
              what + ": turning optimization off needs a source model, found a .tier file");
}

}  // namespace convert_detail

// Writes a .tier file atomically.
inline void Convert(const std::string& source_path, const std::string& target_path,
                    const ConvertOptions& options = {}) {
  convert_detail::WithCOptions(options, [&](const tiercel_convert_options* c_options) {
    return tiercel_convert_file(source_path.c_str(), target_path.c_str(), c_options);
  });
}

// Gives the file's contents instead.
inline std::shared_ptr<tiercel_bytes> ConvertToBytes(const std::string& source_path,
                                                     const ConvertOptions& options = {}) {
  tiercel_bytes* bytes = nullptr;
  convert_detail::WithCOptions(options, [&](const tiercel_convert_options* c_options) {
    return tiercel_convert_file_to_bytes(source_path.c_str(), c_options, &bytes);
  });
  return convert_detail::Own(bytes);
}

// Loads a .tier file, or converts a source model in memory and loads that. The file's contents
// decide which, and not its name. `optimize` may be false only for a source model.
inline Model LoadAny(const std::string& path, const ModelOptions& options = {},
                     bool optimize = true, bool allow_newer_opsets = false) {
  if (convert_detail::IsTierFile(path)) {
    convert_detail::RequireOptimize(optimize, path);
    return Model::Load(path, options);
  }
  return convert_detail::LoadConverted(
      ConvertToBytes(path, convert_detail::ForLoading(options, optimize, allow_newer_opsets)),
      options);
}

// The same for a file's contents, which are held for as long as they are needed.
inline Model LoadAnyMemory(std::shared_ptr<const void> data, size_t size,
                           const ModelOptions& options = {}, bool optimize = true,
                           bool allow_newer_opsets = false) {
  if (tiercel_is_tier_data(data.get(), size)) {
    convert_detail::RequireOptimize(optimize, "the model's bytes");
    return Model::LoadMemory(std::move(data), size, options);
  }
  tiercel_bytes* bytes = nullptr;
  convert_detail::WithCOptions(convert_detail::ForLoading(options, optimize, allow_newer_opsets),
                               [&](const tiercel_convert_options* c_options) {
                                 return tiercel_convert_memory(data.get(), size, c_options, &bytes);
                               });
  return convert_detail::LoadConverted(convert_detail::Own(bytes), options);
}

// See tiercel_convert_test_cases.
inline Model LoadTestCases(const std::string& path) {
  tiercel_bytes* bytes = nullptr;
  ThrowIfError(tiercel_convert_test_cases(path.c_str(), &bytes));
  return convert_detail::LoadConverted(convert_detail::Own(bytes), {});
}

// A Model to make a Tokenizer of, from a .tier file or what tiercel_convert_tokenizer takes.
inline Model LoadForTokenizer(const std::string& path) {
  ModelOptions options;
  options.precision = "fp32";  // Every processor has it, whatever the file prefers.
  options.threads = 1;
  if (convert_detail::IsTierFile(path)) return Model::Load(path, options);
  tiercel_bytes* bytes = nullptr;
  ThrowIfError(tiercel_convert_tokenizer(path.c_str(), &bytes));
  return convert_detail::LoadConverted(convert_detail::Own(bytes), options);
}

}  // namespace v1
}  // namespace tiercel
