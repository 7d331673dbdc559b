#include <utility>

#include "convert/arrays/errors.h"
#include "convert/arrays/files.h"
#include "tools/cli/commands.h"
#include "tools/cli/io/labels.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/io/terminal.h"
#include "tools/cli/model.h"
#include "tools/cli/output_files.h"
#include "tools/cli/report/summarize.h"

namespace tiercel::cli {
namespace {

constexpr int kUsualTop = 5;

Ranking ChooseRanking(const RunOptions& options, bool has_images) {
  Ranking ranking;
  ranking.required = options.top > 0 || !options.label_file.empty();
  // A saved output of an image is more often an embedding than class scores.
  if (ranking.required || (has_images && options.output_files.empty())) {
    ranking.top = options.top > 0 ? options.top : kUsualTop;
  }
  if (!options.label_file.empty()) {
    const std::string bytes = ReadFile(options.label_file);
    ranking.label_file = options.label_file;
    ranking.labels = WithContext(options.label_file, [&] { return ParseLabels(bytes); });
  }
  return ranking;
}

}  // namespace

void Run(const CommonOptions& common, const RunOptions& options) {
  const Model model = LoadModel(common.model);
  const std::vector<TensorInfo> inputs = DescribeInputs(model, common.inputs);
  const InputFiles files(inputs, common.inputs, common.image);
  const Ranking ranking = ChooseRanking(options, files.has_images());

  std::vector<std::string> output_names;
  for (const ValueInfo& output : model.outputs()) output_names.push_back(output.name);
  std::vector<std::string> files_read = files.paths();
  files_read.push_back(options.label_file);
  OutputFiles output_files(options.output_files, output_names, common.model.path, files_read);

  Session session(model);
  Progress progress("Running");
  NamedTensors tensors;
  std::vector<RunReport> reports;
  for (size_t run = 0; run < files.run_count(); ++run) {
    if (common.json) progress(run, files.run_count());  // Otherwise each run prints its results.
    const std::vector<Feed> feeds = files.Load(run);
    RequireEveryInput(inputs, feeds);
    RunOnFeeds(session, feeds, ToTensors(model, feeds), tensors);
    const std::vector<NamedArray> outputs = ToArrays(tensors);
    output_files.Add(outputs);
    RunReport report{std::vector<InputSummary>(feeds.begin(), feeds.end()),
                     Summarize(outputs, ranking)};
    if (!common.json) PrintText(report, reports.empty() ? nullptr : &reports.back());
    reports.push_back(std::move(report));
  }

  progress(1, 1);
  const std::vector<std::string> written = output_files.Write();
  if (common.json) {
    PrintJson(reports, written);
  } else {
    for (const std::string& path : written) Print("Wrote {}\n", path);
  }
}

}  // namespace tiercel::cli
