#include <filesystem>

#include "convert/arrays/errors.h"
#include "tools/cli/commands.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/io/terminal.h"
#include "tools/cli/model.h"
#include "tools/cli/repair.h"
#include "tools/cli/report/reports.h"
#include "tools/cli/stopwatch.h"

namespace tiercel::cli {

void Convert(const CommonOptions& common, const ConvertArguments& arguments) {
  ConvertReport report = {common.model.path, arguments.target};
  std::string& target = report.target;
  if (target.empty()) target = DefaultTarget(report.source, ".tier");
  CommonOptions sampling = common;
  sampling.inputs = arguments.samples;
  CheckTierTarget(target, sampling);
  const Stopwatch stopwatch;
  ConvertOptions options = ConvertOptionsOf(common.model);
  options.precision = common.model.precision;
  options.skip_padding = arguments.skip_padding;
  if (!arguments.samples.empty()) {
    if (options.precision != "fp16") throw Misuse("--repair needs --precision fp16");
    report.repair = FindOverflows(sampling);
    for (const Overflow& overflow : report.repair->overflows)
      options.fp32_nodes.push_back(overflow.node);
  }
  WhileShowing("Converting", [&] { tiercel::Convert(report.source, target, options); });
  report.bytes = std::filesystem::file_size(target);
  report.milliseconds = stopwatch.Milliseconds();
  common.json ? PrintJson(report) : PrintText(report);
}

}  // namespace tiercel::cli
