#pragma once

#include <cstdint>
#include <span>

// What tells one family of models from another. A new one is an entry in families.cc.

namespace tiercel::huggingface {

// Which layers see only a window, unless config.json lists their types.
enum class Windows : uint8_t {
  kNone,
  kAll,
  kAllIfAsked,    // By "use_sliding_window".
  kLaterIfAsked,  // Likewise, from "max_window_layers" on.
  kPattern,       // All but the last of each "sliding_window_pattern".
};

// The modules of a gated feed-forward block. With no `up`, `gate` holds both.
struct FeedForwardNames {
  const char* gate = "gate_proj";
  const char* up = "up_proj";
  const char* down = "down_proj";
};

struct DecoderFamily {
  const char* model_type;
  // JSON: what the family's configuration class assumes of settings that config.json leaves out.
  const char* defaults;
  Windows windows = Windows::kNone;
  bool joins_projections = false;  // Of queries, keys and values, in "qkv_proj".
  bool norms_heads = false;        // Of queries and keys.
  // Norms scale by 1 plus their weights, and follow each block as well. Embeddings are scaled, the
  // scores have a scale of their own, and the logits may be capped.
  bool is_gemma = false;
  bool caps_scores = false;
  FeedForwardNames feed_forward = {};
  const char* experts = nullptr;  // The module that holds them, and their router.
};

struct EncoderNames {
  const char* layers;
  const char* projections[3];  // Of queries, keys and values.
  const char* attention_output;
  const char* attention_norm;
  const char* up;
  const char* down;
  const char* output_norm;
  // In config.json.
  const char* layer_count;
  const char* head_count;
  const char* hidden_size;
  const char* inner_size;
  const char* activation;
};

struct EncoderFamily {
  const char* model_type;
  const char* prefix;  // Of the encoder's tensors, in a model that has a head.
  const EncoderNames& names;
  // A sequence classifier is these two modules, with a tanh between them.
  const char* pooler;
  const char* classifier;
  bool pools_with_relu = false;
  bool has_token_types = true;
  bool skips_padding_position = false;  // Positions start after "pad_token_id".
};

std::span<const DecoderFamily> DecoderFamilies();
std::span<const EncoderFamily> EncoderFamilies();

}  // namespace tiercel::huggingface
