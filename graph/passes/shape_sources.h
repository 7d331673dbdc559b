#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "graph/ir/builder.h"
#include "graph/ir/graph.h"

namespace tiercel::graph {

// The code and the inputs of a ShapeExpr.
struct ShapeCode {
  std::vector<int64_t> code;
  Values inputs;
};

// Knows, at one point of a region, from which tensors the symbolic sizes can be read.
class ShapeSources {
 public:
  explicit ShapeSources(const Symbols& symbols) : symbols_(symbols) {}

  // `value` is defined before every later use of Compile. The first to have a size is its source.
  void Offer(Value* value);
  // Nothing if one of `dims` cannot be computed from the sources.
  std::optional<ShapeCode> Compile(std::span<const Dim> dims) const;

 private:
  struct Source {
    Value* value = nullptr;
    int axis = 0;
  };

  bool Read(const Dim& dim, ShapeCode& out) const;
  bool Compute(const Dim& dim, ShapeCode& out) const;
  bool ComputeAtom(AtomId id, ShapeCode& out) const;
  bool Push(const Dim& dim, ShapeCode& out) const;

  const Symbols& symbols_;
  std::map<Dim, Source> sources_;
};

}  // namespace tiercel::graph
