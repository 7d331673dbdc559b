#include "tools/cli/tier_file.h"

#include <algorithm>

#include "serialization/format/file_bytes.h"
#include "tools/cli/model.h"

namespace tiercel::cli {
namespace {

template <class T>
T Unwrap(Result<T> result, const std::string& path) {
  if (result.ok()) return *std::move(result);
  throw v1::Error(static_cast<tiercel_code>(result.status().code()),
                  path + ": " + result.status().message());
}

}  // namespace

TierFile::TierFile(const std::string& path, const ConvertOptions& options)
    : path_(path), is_converted_(!IsTierFile(path, options)) {
  if (is_converted_) {
    const auto converted = ConvertToBytes(path, options);
    bytes_ = {converted, tiercel_bytes_data(converted.get())};
    file_ = format::FileBytes(
        {static_cast<const std::byte*>(bytes_.get()), tiercel_bytes_size(converted.get())});
    return;
  }
  file_ = Unwrap(format::FileBytes::Open(path.c_str()), path);
}

Model TierFile::Load(const ModelOptions& options) const {
  return is_converted_ ? Model::LoadMemory(bytes_, size(), options) : Model::Load(path_, options);
}

format::Outline TierFile::Outline() const { return Unwrap(format::ReadOutline(file_), path_); }

std::vector<std::string> SourcesOf(const StepInfo& step, const format::Outline& outline) {
  std::vector<std::string> sources;
  for (uint32_t i = 0; i < step.node_count; ++i) {
    for (const std::string& source : outline.nodes.at(step.first_node + i).sources) {
      if (std::ranges::count(sources, source) == 0) sources.push_back(source);
    }
  }
  return sources;
}

}  // namespace tiercel::cli
