#include "serialization/lowering/blocker_collector.h"

#include <algorithm>

namespace tiercel::lowering {
namespace {

// Nobody reads more, and a file that is past one of the limits fails at every node.
constexpr int kMaxFailures = 1000;

}  // namespace

bool BlockerCollector::Try(const std::vector<std::string>& inputs,
                           const std::vector<std::string>& outputs,
                           const std::function<void()>& lower,
                           const std::function<Blocker(const Failure&)>& describe) {
  // Counted, so that what the node's subgraphs read counts too.
  const int64_t read_before = guesses_read_;
  guesses_read_ += std::ranges::count_if(inputs, [&](auto& x) { return guessed_.contains(x); });
  try {
    lower();
    if (guesses_read_ != read_before) guessed_.insert(outputs.begin(), outputs.end());
    guessed_.erase("");
    return true;
  } catch (const Failure& failure) {
    if (++failures_ > kMaxFailures) throw;
    Blocker blocker = describe(failure);
    blocker.failure = failure;
    blocker.certain |= guesses_read_ == read_before;
    // A Loop's body may be lowered more than once.
    const auto same = [&](const Blocker& other) {
      return other.node == blocker.node && other.failure.message == failure.message;
    };
    if (std::ranges::none_of(blockers_, same)) blockers_.push_back(std::move(blocker));
    return false;
  }
}

Tensor BlockerCollector::Guess(Emitter& emitter, const std::string& name,
                               const graph::Value* likeness) {
  guessed_.insert(name);
  std::optional<std::vector<graph::DeclaredDim>> dims;
  if (likeness != nullptr && likeness->has_rank()) {
    dims.emplace();
    for (const graph::Dim& dim : likeness->shape())
      dims->push_back({dim.number().value_or(-1), ""});
  }
  const DType type = likeness != nullptr ? likeness->type() : DType::kFloat32;
  return emitter.Wrap(emitter.builder().graph().AddInput(name, type, dims));
}

}  // namespace tiercel::lowering
