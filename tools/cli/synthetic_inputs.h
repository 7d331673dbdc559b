#pragma once

#include <string>
#include <vector>

#include "convert/arrays/tensor_info.h"
#include "convert/samples/input_files.h"
#include "tools/cli/io/readers.h"

namespace tiercel::cli {

// The size options, as typed.
struct SizeOptions {
  std::vector<std::string> shapes;      // "INPUT=1x128", or "1x128" for the only input.
  std::vector<std::string> dimensions;  // "batch=1".
  bool guess = false;                   // Whether to choose the sizes that nothing gives.
};

// Returns a value for every input, in the model's order: the one in `given`, or else random values
// that most models accept. A named dimension takes its size from any input that has it. Throws
// Misuse, naming them, if some dimensions are left without a size.
std::vector<Feed> CompleteInputs(const std::vector<TensorInfo>& inputs, std::vector<Feed> given,
                                 const SizeOptions& options);

}  // namespace tiercel::cli
