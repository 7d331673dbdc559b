#pragma once

#include <cstdint>

// What keeps a small file from standing for a huge model. Each is far above what real models need.
// docs/guarantees.md states them.

namespace tiercel::lowering {

// With subgraphs, and with each call of a function replaced by its body.
inline constexpr int64_t kMaxSourceNodes = 2'000'000;
// Of those, the ones that come from calls.
inline constexpr int64_t kMaxExpandedNodes = 250'000;
// Of subgraphs and calls together. It keeps the importer within a small stack.
inline constexpr int kMaxSourceDepth = 64;

// The values that lowering may make.
inline constexpr int64_t kFreeSteps = 200'000;
inline constexpr int64_t kStepsPerNode = 200;

// The elements that all sparse tensors may have once they are dense. The tables that lowerings
// spread a list over, such as a forest's leaves by its targets, may have as many again.
inline constexpr int64_t kFreeSparseElements = int64_t{1} << 25;
inline constexpr int64_t kElementsPerSparseValue = 1000;

}  // namespace tiercel::lowering
