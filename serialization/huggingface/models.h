#pragma once

#include "serialization/huggingface/families.h"
#include "serialization/huggingface/layers.h"

// Each fills an empty graph with the inputs, steps, output and metadata of docs/decoders.md.

namespace tiercel::huggingface {

void BuildDecoder(const DecoderFamily& family, const Object& config, Layers& layers);
void BuildEncoder(const EncoderFamily& family, const Object& config, Layers& layers);

}  // namespace tiercel::huggingface
