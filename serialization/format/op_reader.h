#pragma once

#include <span>

#include "dnn/core/bump_allocator.h"
#include "dnn/core/ops.h"
#include "dnn/core/status.h"
#include "serialization/format/schema_generated.h"

namespace tiercel::format {

// An absent list reads as empty.
template <class T>
std::span<const T> SpanOf(const flatbuffers::Vector<T>* list) {
  return list != nullptr ? std::span<const T>(list->data(), list->size()) : std::span<const T>();
}

Result<Dims> ReadDims(const flatbuffers::Vector<int64_t>* list);

// Reads a step's operator and parameters. Any that this release does not know is an error, since
// passing over it would change the result.
Status ReadOp(const schema::Step& stored, BumpAllocator& pool, Op& op);

}  // namespace tiercel::format
