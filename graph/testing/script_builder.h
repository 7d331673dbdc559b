#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "graph/testing/interpreter.h"
#include "graph/testing/script.h"

// Makes a graph from a script:
//
//   x = input(f32[n, 4])
//   y = Max(Add(MatMul(x, f32[4, 8]), f32[8]), 0)
//   return(Softmax(y, axis = 1))
//
//   f32[4, 8]                   a constant of random values; also f16, f64, i8, u8, i32, i64, bool
//   between(f32[8], 1, 2)       likewise, in that range
//   values(f32[2, 2], 1, 0)     these values, over and over
//   input(f32[n, 4], 1, 2)      an input, with or without a range; unranked(...) hides its shape
//   0.5                         a scalar of the other operands' type, or int64 where that is usual
//   [1, -1, dim(x, 0)]          an int64 list; shape(x) gives all the dimensions
//   f16(x)                      a cast
//   Add(x, y)                   a Map of one scalar instruction
//   Quantize(x, 0.5, 3, u8)     the one instruction that names its type
//   Map(x, y, program = [Add, Neg])
//   Reduce(x, [1], kind = mean) a core operator and its fields; windows default to no step or pad
//   [where, count] = NonZero(x)
//   If(c, {return(x)}, {y = Neg(x), return(y)})
//   Loop(3, true, x, {parameters(i, go, y), return(go, Add(y, y))})

namespace tiercel::graph {

// The sizes of the inputs' named dimensions.
using Sizes = std::map<std::string, int64_t>;

struct ScriptedGraph {
  struct Input {
    DType type;
    std::vector<DeclaredDim> dims;
    double low;
    double high;
  };

  // A dimension that `sizes` leaves out gets a size from 2 to 6 that depends on its name.
  Tensors MakeInputs(const Sizes& sizes = {}) const;

  Graph graph;
  std::vector<Input> inputs;
  std::map<std::string, Value*> names;  // Of the main region.
};

// Equal scripts give equal constants.
Result<ScriptedGraph> BuildScript(const Script& script);
Result<ScriptedGraph> BuildScript(std::string_view text);

}  // namespace tiercel::graph
