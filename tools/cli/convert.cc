#include <filesystem>

#include "tiercel/tiercel_convert.hpp"
#include "tools/cli/commands.h"
#include "tools/cli/io/errors.h"
#include "tools/cli/io/files.h"
#include "tools/cli/report/reports.h"
#include "tools/cli/stopwatch.h"

namespace tiercel::cli {

void Convert(const CommonOptions& common, const ConvertArguments& arguments) {
  std::string target = arguments.target;
  const std::string& source = common.model.path;
  if (target.empty()) target = std::filesystem::path(source).replace_extension(".tier");
  if (IsSameFile(source, target)) {
    throw Misuse("converting " + source + " to " + target + " would overwrite it");
  }
  // `tiercel convert *.onnx` with two files would otherwise destroy the second.
  if (target.ends_with(".onnx") || target.ends_with(".mge")) {
    throw Misuse("expected the name of a .tier file to write, found " + target);
  }
  const Stopwatch stopwatch;
  tiercel::Convert(source, target,
                   {common.model.precision, !common.model.skip_optimization,
                    arguments.freeze_defaults, arguments.custom_operators});
  const ConvertReport report{source, target, std::filesystem::file_size(target),
                             stopwatch.Milliseconds()};
  common.json ? PrintJson(report) : PrintText(report);
}

}  // namespace tiercel::cli
