#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "serialization/lowering/tensor.h"

namespace tiercel::lowering {

// Something in a source model that keeps it from being imported.
struct Blocker {
  std::string node;
  std::string op;  // Empty for one of the model's inputs or outputs.
  int64_t version = 0;
  std::vector<std::string> inputs = {};  // With their types and shapes.
  Failure failure = {};
  // False if the node read a guess at an earlier blocker's output, which may be all that is wrong.
  bool certain = true;
};

// Lets an import go on past each failure, so that all are found at once. Its graph is then useless.
class BlockerCollector {
 public:
  // Calls `lower`, which reads and defines the values of these names. If it throws a Failure, notes
  // what `describe` makes of that and returns false: the caller then defines stand-ins. `describe`
  // calls a blocker certain if no type or shape could have caused it. Rethrows after very many.
  bool Try(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
           const std::function<void()>& lower,
           const std::function<Blocker(const Failure&)>& describe);

  // A value with the type and shape of `likeness`, or of any shape if that is null.
  Tensor Guess(Emitter& emitter, const std::string& name, const graph::Value* likeness);

  const std::vector<Blocker>& blockers() const { return blockers_; }

 private:
  std::vector<Blocker> blockers_;
  std::set<std::string> guessed_;
  int failures_ = 0;
  int64_t guesses_read_ = 0;
};

}  // namespace tiercel::lowering
