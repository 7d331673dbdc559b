#pragma once

#include <vector>

#include "dnn/core/ops.h"
#include "serialization/format/schema_generated.h"

namespace tiercel::format {

// The operator's parameters that are not at their defaults. Leaving the others out lets an older
// release run a file that does not use what was added since.
std::vector<flatbuffers::Offset<schema::Field>> WriteFields(
    const Op& op, flatbuffers::FlatBufferBuilder& builder);

}  // namespace tiercel::format
