#pragma once

#include <string_view>

#include "text/template/context.h"

// Jinja as transformers runs chat templates: in the immutable sandbox, with trim_blocks,
// lstrip_blocks and loop controls. What this engine lacks fails as kUnsupported, by name.
namespace tiercel::text::jinja {

// Gives text that lives as long as the Context, the source and what `variables` borrows. That is a
// map in which the last of equal keys counts. `source` is untrusted.
Result<Value> Render(Context& context, std::string_view source, const Value& variables);

}  // namespace tiercel::text::jinja
