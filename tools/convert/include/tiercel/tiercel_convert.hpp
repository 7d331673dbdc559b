// Tiercel's converter for C++17 and later, and loading of a model in any format.
#pragma once

#include <cstddef>
#include <cstdio>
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
};

namespace convert_detail {

// Calls `convert` with the C API's form of the options, and throws its error.
template <typename ConvertWith>
void WithCOptions(const ConvertOptions& options, const ConvertWith& convert) {
  std::vector<const char*> names;
  for (const std::string& name : options.custom_operators) names.push_back(name.c_str());
  const tiercel_convert_options c_options = {sizeof(c_options), options.precision.c_str(),
                                             !options.optimize, options.freeze_defaults,
                                             names.data(),      names.size()};
  ThrowIfError(convert(&c_options));
}

inline ConvertOptions ForLoading(const ModelOptions& options, bool optimize) {
  ConvertOptions result = {"", optimize};
  for (const CustomOperator& op : options.operators) result.custom_operators.push_back(op.name);
  return result;
}

inline Model LoadConverted(tiercel_bytes* bytes, const ModelOptions& options) {
  const std::shared_ptr<tiercel_bytes> owner(bytes, tiercel_bytes_free);
  return Model::LoadMemory({owner, tiercel_bytes_data(bytes)}, tiercel_bytes_size(bytes), options);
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

// Loads a .tier file, or converts a source model in memory and loads that. The file's contents
// decide which, and not its name. `optimize` may be false only for a source model.
inline Model LoadAny(const std::string& path, const ModelOptions& options = {},
                     bool optimize = true) {
  if (convert_detail::IsTierFile(path)) {
    convert_detail::RequireOptimize(optimize, path);
    return Model::Load(path, options);
  }
  tiercel_bytes* bytes = nullptr;
  convert_detail::WithCOptions(
      convert_detail::ForLoading(options, optimize), [&](const tiercel_convert_options* c_options) {
        return tiercel_convert_file_to_bytes(path.c_str(), c_options, &bytes);
      });
  return convert_detail::LoadConverted(bytes, options);
}

// The same for a file's contents, which are held for as long as they are needed.
inline Model LoadAnyMemory(std::shared_ptr<const void> data, size_t size,
                           const ModelOptions& options = {}, bool optimize = true) {
  if (tiercel_is_tier_data(data.get(), size)) {
    convert_detail::RequireOptimize(optimize, "the model's bytes");
    return Model::LoadMemory(std::move(data), size, options);
  }
  tiercel_bytes* bytes = nullptr;
  convert_detail::WithCOptions(convert_detail::ForLoading(options, optimize),
                               [&](const tiercel_convert_options* c_options) {
                                 return tiercel_convert_memory(data.get(), size, c_options, &bytes);
                               });
  return convert_detail::LoadConverted(bytes, options);
}

// See tiercel_convert_test_cases.
inline Model LoadTestCases(const std::string& path) {
  tiercel_bytes* bytes = nullptr;
  ThrowIfError(tiercel_convert_test_cases(path.c_str(), &bytes));
  return convert_detail::LoadConverted(bytes, {});
}

}  // namespace v1
}  // namespace tiercel
