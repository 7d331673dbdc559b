// Loading and running a model as the command line asks.
#pragma once

#include <string>
#include <vector>

#include "convert/arrays/errors.h"
#include "convert/arrays/outputs.h"
#include "convert/arrays/tensor_info.h"
#include "convert/samples/input_files.h"
#include "convert/samples/tensors.h"
#include "tiercel/tiercel_convert.hpp"
#include "tools/cli/commands.h"
#include "tools/cli/io/readers.h"

namespace tiercel::cli {

class RunFailure : public Failure {
 public:
  RunFailure(tiercel_code code, const std::string& message) : Failure(message), code_(code) {}
  tiercel_code code() const { return code_; }

 private:
  tiercel_code code_;
};

// For converting in memory: the weights keep their type, and the precision is set on loading.
ConvertOptions ConvertOptionsOf(const ModelArguments& arguments);
// Each custom operator gets a function that fails.
ModelOptions ModelOptionsOf(const ModelArguments& arguments);
// If so, throws Misuse for options that only a source model can take.
bool IsTierFile(const std::string& path, const ConvertOptions& options);
Model LoadModel(const ModelArguments& arguments);

// Beside a model's file. For a folder, which may be in a cache, it is in the working directory.
std::string DefaultTarget(const std::string& model, const char* ending);
// CheckOutput, with the command's input files.
void CheckOutputPath(const std::string& path, OutputKind kind, const CommonOptions& common);
// Also throws if `path` is named like a source model or an array.
void CheckTierTarget(const std::string& path, const CommonOptions& common);

// Throws Misuse, naming those that have no feed.
void RequireEveryInput(const std::vector<TensorInfo>& inputs, const std::vector<Feed>& feeds);

// Runs the session. A RunFailure also says which file each input came from.
void RunOnFeeds(Session& session, const std::vector<Feed>& feeds, const NamedTensors& inputs,
                NamedTensors& outputs);

}  // namespace tiercel::cli
