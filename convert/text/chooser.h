#pragma once

#include "dnn/core/status.h"
#include "graph/ir/graph.h"

namespace tiercel::text {

// Gives a decoder with a paged KV cache the attachment that text/settings/chooser.h describes.
// Any other graph stays as it is.
Status AttachChooser(graph::Graph& decoder);

}  // namespace tiercel::text
