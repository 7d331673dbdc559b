// Between the library's types and the command line's.
#pragma once

#include <string>
#include <vector>

#include "tiercel/tiercel.hpp"
#include "tools/cli/commands.h"
#include "tools/cli/feed/input_files.h"
#include "tools/cli/io/array.h"
#include "tools/cli/io/tensor_info.h"

namespace tiercel::cli {

Model LoadModel(const ModelArguments& options);

// Leaves out an input that has a default, unless one of `arguments` is NAME=... for it.
std::vector<TensorInfo> DescribeInputs(const Model& model,
                                       const std::vector<std::string>& arguments);

// Copies the feeds to the model's device.
NamedTensors ToTensors(const Model& model, const std::vector<Feed>& feeds);
std::vector<NamedArray> ToArrays(const NamedTensors& tensors);

// Runs the session. A failure also says which file each input came from.
void RunOnFeeds(Session& session, const std::vector<Feed>& feeds, const NamedTensors& inputs,
                NamedTensors& outputs);

}  // namespace tiercel::cli
