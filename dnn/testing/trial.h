#pragma once

#include <string_view>
#include <vector>

#include "dnn/core/problem.h"
#include "dnn/testing/sample.h"

namespace tiercel::check {

// One algorithm on one Sample. It plays the planner's part: it grants the copies that the algorithm
// asks for, and withholds the inputs that it says it will not read.
class Trial {
 public:
  Trial(Device& device, Sample& sample);

  const Prepared& Prepare(const Algorithm& algorithm);
  const Prepared& Prepare(const GroupAlgorithm& algorithm);
  // Runs the prepared kernel and judges it.
  Status Check(Stream& stream, std::string_view algorithm);

 private:
  struct Run;

  Status Place(std::byte poison, Run& run);
  Status Launch(Stream& stream, const Run& run);
  Result<std::vector<HostTensor>> Collect(const Run& run) const;

  Device& device_;
  Sample& sample_;
  Allocator host_;
  WeightCache weights_;
  BumpAllocator pool_;
  std::vector<std::vector<Operand>> operands_;
  std::vector<Problem> problems_;
  Prepared prepared_;
};

}  // namespace tiercel::check
