#pragma once

#include <cstdint>

#include "dnn/core/status.h"
#include "graph/ir/graph.h"

namespace tiercel {

// Turns a stock export of a decoder, from onnx::ImportDecoderStep, into one with packed rows and a
// paged cache, whose inputs and output are those of docs/huggingface.md. The result is for the
// optimizer. Fails with kUnsupported, and the reason, if the export has no such form.
Result<graph::Graph> PageDecoder(graph::Graph exported, int64_t context_length);

}  // namespace tiercel
