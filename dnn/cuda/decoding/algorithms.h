#pragma once

#include <span>

#include "dnn/cuda/decoding/device/params.h"
#include "dnn/cuda/kernels/program.h"

namespace tiercel::cuda::kernels {

// These take a product, or a kRowsProduct group that ends in one.
Prepared PrepareFewRows(std::span<Problem> members);
Prepared PrepareFewRowsByBlocks(std::span<Problem> members);

// Writes the weights out as floats on each run, and multiplies by any algorithm for MatMul.
Prepared PrepareExpandedBlocks(Problem& problem);

// Reads keys and values in whatever type they are kept in.
Prepared PrepareFewQueries(Problem& problem);

// Starts compiling `kernel`, a literal, from that file of this folder's device/.
inline Result<const Function*> CompileDecoding(Program& program, CudaDevice& device,
                                               const char* file, const char* kernel) {
  program.source().Add("}\n#include \"dnn/cuda/decoding/device/%s\"\n", file);
  return device.functions().Compile(program.source(), kernel);
}

}  // namespace tiercel::cuda::kernels
