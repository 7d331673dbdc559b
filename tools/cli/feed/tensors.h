// Between the library's types and the command line's.
#pragma once

#include <string>
#include <vector>

#include "tiercel/tiercel.hpp"
#include "tools/cli/feed/input_files.h"
#include "tools/cli/io/array.h"
#include "tools/cli/io/tensor_info.h"

namespace tiercel::cli {

// Leaves out an input that has a default, unless one of `arguments` is NAME=... for it.
std::vector<TensorInfo> DescribeInputs(const Model& model,
                                       const std::vector<std::string>& arguments);

// Copies the feeds to the model's device.
NamedTensors ToTensors(const Model& model, const std::vector<Feed>& feeds);
std::vector<NamedArray> ToArrays(const NamedTensors& tensors);

}  // namespace tiercel::cli
