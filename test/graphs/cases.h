#pragma once

#include <string>
#include <vector>

#include "graph/testing/script.h"

// The files in cases/ hold graphs, each with what the optimizer must make of it:
//
//   "a bias joins the product" {
//     return(Add(MatMul(input(f32[n, 4]), f32[4, 8]), f32[8]))
//     fires(fuse_epilogue)    these rules rewrite something
//     spares(fuse_maps)       and these nothing
//     launches("MatMul")      see Launches
//     prints("Add($0, $1)")   the printed graph holds this
//     lacks("keep_fp32")      and not this
//   }
//
// They are also what the generator of random graphs starts from.

namespace tiercel::graph {

struct Case {
  std::string title;  // After the file's name.
  Script script;
  Script expectations;
};

// Throws if a file is missing or malformed.
const std::vector<Case>& Cases();

}  // namespace tiercel::graph
