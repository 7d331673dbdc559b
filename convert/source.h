#pragma once

#include <cstddef>
#include <exception>
#include <new>
#include <span>

#include "lite/c_error.h"
#include "serialization/onnx/importer.h"

// What the converter's functions share.

namespace tiercel {

// No exception may cross the C API. `source` names the model in messages.
template <class Action>
tiercel_error* Guarded(const char* source, const Action& action) {
  try {
    return ToCError(action());
  } catch (const std::bad_alloc&) {
    return ToCError(Error(StatusCode::kOutOfMemory, "%s: out of memory while converting", source));
  } catch (const std::exception& exception) {
    return ToCError(Error(StatusCode::kInternal, "%s: %s", source, exception.what()));
  } catch (...) {
    return ToCError(Error(StatusCode::kInternal, "%s: an unknown exception", source));
  }
}

// The contents decide the format. A path may name a Hugging Face folder too.
Result<graph::Graph> ImportFile(const char* path, const onnx::ImportOptions& options);
Result<graph::Graph> ImportMemory(std::span<const std::byte> file,
                                  const onnx::ImportOptions& options);
// Of a MegEngine file.
Result<graph::Graph> ImportTestCases(const char* path);

}  // namespace tiercel
