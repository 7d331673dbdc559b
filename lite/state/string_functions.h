#pragma once

#include <span>

#include "dnn/core/function_ref.h"
#include "dnn/core/ops.h"
#include "lite/model/string_table.h"
#include "lite/model/transfers.h"

namespace tiercel::lite {

// Takes a copy of the next output, which is on the host.
using TextSink = FunctionRef<Status(const TensorRef& output)>;

// Carries out a TextOp on dense host tensors.
Status RunText(TextFunction function, std::span<const TensorRef> inputs, StringTable& strings,
               Allocator& host, TextSink sink);

}  // namespace tiercel::lite
