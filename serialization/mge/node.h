#pragma once

#include <optional>
#include <vector>

#include "serialization/mge/operators.h"
#include "serialization/mge/variable.h"

namespace tiercel::mge {

// One operator as its lowering sees it.
class Node {
 public:
  Node(const SourceOperator& source, Emitter& emitter, Variables inputs)
      : source_(source), emitter_(emitter), inputs_(std::move(inputs)) {}

  const SourceOperator& source() const { return source_; }
  Emitter& emit() const { return emitter_; }
  template <class Table>
  const Table& Parameters() const {
    return source_.Parameters<Table>();
  }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  const Variables& inputs() const { return inputs_; }
  const Variable& Input(int index) const {
    if (index < 0 || index >= input_count()) Invalid("expected more than %d inputs", input_count());
    return inputs_[index];
  }

  // Each gives the next output. Nothing may read a skipped one.
  void Output(const Variable& variable) { outputs_.emplace_back(variable); }
  void SkipOutput() { outputs_.emplace_back(); }
  const std::vector<std::optional<Variable>>& outputs() const { return outputs_; }

 private:
  const SourceOperator& source_;
  Emitter& emitter_;
  Variables inputs_;
  std::vector<std::optional<Variable>> outputs_;
};

}  // namespace tiercel::mge
