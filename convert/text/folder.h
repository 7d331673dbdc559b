#pragma once

#include <string>

#include "convert/text/attachments.h"
#include "serialization/huggingface/json.h"
#include "serialization/lowering/failure.h"

// What this folder's readers share. All but those of attachments.h throw lowering::Failure.

namespace tiercel::text {

using huggingface::Object;
using lowering::Invalid;
using lowering::Unsupported;
using lowering::Within;

// A file that is absent is an empty object.
inline Object ReadObject(const ReadFile& read, const std::string& name) {
  return Within(name, [&] { return Object::Parse(read(name).value_or("{}")); });
}

}  // namespace tiercel::text
