#pragma once

#include <optional>
#include <vector>

#include "dnn/core/problem.h"
#include "dnn/reference/evaluate.h"
#include "dnn/testing/case.h"

namespace tiercel::check {

using reference::HostTensor;

// A Case with its values drawn and its shapes inferred.
class Sample {
 public:
  struct Input {
    Operand operand;    // As the planner would present it.
    HostTensor values;  // Of the declared type.
    std::vector<int64_t> host_values;
    std::vector<std::byte> file;  // What a constant's operand points at.
    bool passed = true;           // False for host operands and between the members of a group.
  };
  struct Member {
    std::vector<Input> inputs;
    std::vector<Operand> outputs;
  };

  // `source` outlives the result.
  static Result<Sample> Make(const Case& source);

  const Case& source() const { return *source_; }
  const std::vector<Member>& members() const { return members_; }
  // The reference's outputs, computed once. Fills in the values between members.
  const Result<std::vector<HostTensor>>& Expected();

 private:
  explicit Sample(const Case& source) : source_(&source) {}

  const Case* source_;
  std::vector<Member> members_;
  std::optional<Result<std::vector<HostTensor>>> expected_;
};

}  // namespace tiercel::check
