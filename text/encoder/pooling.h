#pragma once

#include <span>

#include "text/settings/settings_generated.h"

namespace tiercel::text {

// Makes one vector of a text's rows, as sentence-transformers does. The first `skipped` rows, a
// prompt's, are left out; with no others the vector is zero.
void Pool(schema::Pooling mode, std::span<const float> rows, size_t skipped,
          std::span<float> vector);

// Gives it a length of 1, unless it is zero.
void Normalize(std::span<float> vector);

}  // namespace tiercel::text
