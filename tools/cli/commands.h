// The commands, with their options as the command line gave them. Each throws Failure or Misuse.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/feed/made_up_inputs.h"
#include "tools/cli/picture/preprocess.h"

namespace tiercel::cli {

struct ModelArguments {
  std::string path;
  std::string device = "cpu";
  std::string precision;  // Empty for the file's.
  int threads = 0;        // Zero for one on each core.
  bool skip_optimization = false;
  bool verify_weights = false;
};

struct CommonOptions {
  ModelArguments model;
  std::vector<std::string> inputs;
  PictureOptions picture;
  bool json = false;
};

struct ConvertArguments {
  std::string target;  // Empty for the source's path with the extension .tier.
  bool freeze_defaults = false;
  std::vector<std::string> custom_operators;
};

struct RunOptions {
  std::vector<std::string> output_files;  // "FILE" or "OUTPUT=FILE".
  std::string label_file;
  int top = 0;  // Zero if not given.
};

struct BenchOptions {
  SizeOptions sizes;
  int warm_up_runs = 5;
  int runs = 0;  // Zero to run for `seconds`.
  double seconds = 2;
  bool profile = false;
  bool tune = false;
};

void Convert(const CommonOptions& common, const ConvertArguments& arguments);
void Run(const CommonOptions& common, const RunOptions& options);
void RunTestCases(const CommonOptions& common);
void Bench(const CommonOptions& common, const BenchOptions& options);

}  // namespace tiercel::cli
