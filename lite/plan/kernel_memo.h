#pragma once

#include <cstddef>

#include "dnn/core/dispatch.h"
#include "dnn/core/vector.h"

namespace tiercel::lite {

// The kernels of the last few Maps, Norms and Attentions. A model's layers repeat these with the
// same layouts, and a kernel that depends on no constant's elements serves at any addresses, so
// they can share it.
class KernelMemo {
 public:
  explicit KernelMemo(Allocator& host) : entries_(host) {}

  // Null if there is none for such a problem.
  const Choice* Find(const Problem& problem) const;
  // `problem` is as the algorithm left it. The kernel must last until Clear.
  Status Keep(const Problem& problem, const Choice& choice);
  void Clear() { entries_.clear(); }

 private:
  struct Layout {
    TensorDesc desc;
    size_t alignment;
    bool is_constant;
  };
  struct Entry {
    bool Matches(const Problem& problem) const;

    Op op;
    Precision precision;
    InlineVector<Layout, 5> operands;  // The output, and then the inputs.
    Choice choice;
  };

  Vector<Entry> entries_;
  size_t next_ = 0;
};

}  // namespace tiercel::lite
