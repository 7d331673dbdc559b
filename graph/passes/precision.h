#pragma once

#include "graph/ir/graph.h"

namespace tiercel::graph {

// Sets keep_fp32 on the steps whose float32 results 16 bits would ruin:
//  - those that carry a constant beyond float16's range, as masks do, until a Softmax or the like
//    brings the values back;
//  - those that add or clamp to a constant that float16 would flush, to guard a division;
//  - those whose weights float16 would flush, or that scale a value by a tiny constant;
//  - those that carry a channel which float16 would flush, if that would show;
//  - those that make the scores of an attention that is spelled out;
//  - sums, and the squares and exponentials that they sum;
//  - arithmetic on sizes and positions, and arithmetic whose result becomes an integer.
void MarkFp32Steps(Graph& graph);

}  // namespace tiercel::graph
