#pragma once

#include "dnn/core/function_ref.h"
#include "serialization/format/writer.h"
#include "serialization/onnx/importer.h"
#include "tiercel/tiercel_convert.h"

namespace tiercel {

using Importer = FunctionRef<Result<graph::Graph>(const onnx::ImportOptions&)>;

// Imports, optimizes and encodes as a caller's options say, which may be null. `source` names the
// model in messages.
Result<format::FileImage> Compile(const char* source, const tiercel_convert_options* given,
                                  Importer import);

}  // namespace tiercel
