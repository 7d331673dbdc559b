#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "serialization/format/outline.h"
#include "tiercel/tiercel_convert.hpp"
#include "tools/cli/commands.h"

namespace tiercel::cli {

// The bytes of a .tier file, to load several times or to look into.
class TierFile {
 public:
  // Opens a .tier file, or converts a source model.
  TierFile(const std::string& path, const ConvertOptions& options);

  bool is_converted() const { return is_converted_; }
  size_t size() const { return file_.size(); }
  Model Load(const ModelOptions& options) const;
  format::Outline Outline() const;

 private:
  std::string path_;
  std::shared_ptr<const void> bytes_;
  format::FileBytes file_;
  bool is_converted_;
};

// The sources of the nodes that a step computes.
std::vector<std::string> SourcesOf(const StepInfo& step, const format::Outline& outline);

}  // namespace tiercel::cli
