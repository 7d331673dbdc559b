#pragma once

#include <cstdint>
#include <span>

#include "dnn/cuda/conv/mobile_block_tiling.h"
#include "dnn/cuda/jit/launch.h"

namespace tiercel::cuda::conv {

// A depthwise Conv; with a pointwise one after it; or with one on either side.
struct BlockSteps {
  struct Member {
    int64_t inputs() const { return problem->input(0).shape.back(); }
    int64_t outputs() const { return problem->output().shape.back(); }

    Problem* problem = nullptr;  // Null for an absent one.
    PlaneWindow window = {};
    StandardEpilogue epilogue;
    int first_input = 0;  // Among the group's.
  };

  // Gives the reason to decline, or null.
  const char* Read(std::span<Problem> members);
  // Compiles `kernel` from `file`, for work.layout with its tiling.
  Prepared NewKernel(const LaunchConfig& config, const char* file, const char* kernel) const;

  const Member& last() const { return project.problem != nullptr ? project : filter; }

  Member expand;
  Member filter;
  Member project;
  DType type = DType::kUndefined;
  BlockWork work;
};

}  // namespace tiercel::cuda::conv
