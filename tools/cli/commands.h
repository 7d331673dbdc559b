// The commands, with their options as the command line gave them. Each throws Failure, Finding or
// Misuse.
#pragma once

#include <string>
#include <vector>

#include "convert/images/preprocess.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/synthetic_inputs.h"

namespace tiercel::cli {

struct ModelArguments {
  std::string path;
  std::string device = "cpu";
  std::string precision;  // Empty for the file's.
  int threads = 0;        // Zero for one on each core.
  bool skip_optimization = false;
  bool verify_weights = false;
  bool map_file = false;
  bool freeze_defaults = false;
  bool allow_newer_opsets = false;
  std::vector<std::string> custom_operators;
  std::vector<std::string> fp32_nodes;
  std::vector<std::string> disabled_rewrites;
  std::vector<std::string> disabled_kernels;
};

struct CommonOptions {
  ModelArguments model;
  std::vector<std::string> inputs;
  SizeOptions sizes;
  PictureOptions image;
  bool json = false;
};

struct ConvertArguments {
  std::string target;                // Empty for the source's path with the extension .tier.
  std::vector<std::string> samples;  // To repair fp16 from.
  bool skip_padding = false;
};

struct QuantizeArguments {
  std::string target;  // Empty for the source's path, ending in .int8.tier or .int4.tier.
  std::string method = "static-int8";
  std::vector<std::string> samples;
  std::vector<std::string> test_samples;
  std::vector<std::string> float_nodes;
  int block_size = 0;    // Zero if not given.
  double max_error = 0;  // Likewise.
};

struct RunOptions {
  std::vector<std::string> output_files;  // "FILE" or "OUTPUT=FILE".
  std::string label_file;
  int top = 0;  // Zero if not given.
};

struct BenchOptions {
  int warm_up_runs = 5;
  int runs = 0;  // Zero to run for `seconds`.
  double seconds = 2;
  bool profile = false;
  bool tune = false;
  std::string trace_file;
};

struct CheckOptions {
  bool strict = false;
};

struct InspectOptions {
  std::string page_file;
};

struct DiffOptions {
  // With neither, the other side is the unoptimized graph on the reference kernels.
  std::string other_device;
  std::string other_precision;
  double tolerance = 0;  // Zero for one that suits the plan's types.
};

void Convert(const CommonOptions& common, const ConvertArguments& arguments);
void Quantize(const CommonOptions& common, const QuantizeArguments& arguments);
void Run(const CommonOptions& common, const RunOptions& options);
void RunTestCases(const CommonOptions& common);
void Bench(const CommonOptions& common, const BenchOptions& options);
void Check(const CommonOptions& common, const CheckOptions& options);
void Inspect(const CommonOptions& common, const InspectOptions& options);
void Diff(const CommonOptions& common, const DiffOptions& options);

}  // namespace tiercel::cli
