// Between the library's types and the command line's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "convert/arrays/array.h"
#include "convert/arrays/errors.h"
#include "convert/arrays/tensor_info.h"
#include "convert/samples/input_files.h"
#include "tiercel/tiercel.hpp"

namespace tiercel::io {

// One of the model's inputs or outputs is of a kind that no file can hold.
class NoFileForm : public Failure {
 public:
  using Failure::Failure;
};

std::optional<ElementType> FindElementType(tiercel_dtype type);

// Leaves out an input that has a default, unless one of `arguments` names it; see NamesIn.
std::vector<TensorInfo> DescribeInputs(const Model& model,
                                       const std::vector<std::string>& arguments);

// Copies the feeds to the model's device.
NamedTensors ToTensors(const Model& model, const std::vector<Feed>& feeds);
std::vector<NamedArray> ToArrays(const NamedTensors& tensors);

}  // namespace tiercel::io
