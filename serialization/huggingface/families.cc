#include "serialization/huggingface/families.h"

namespace tiercel::huggingface {
namespace {

constexpr DecoderFamily kDecoders[] = {
    {.model_type = "llama", .defaults = R"({"max_position_embeddings": 2048})"},
    {.model_type = "mistral",
     .defaults = R"({"num_key_value_heads": 8, "sliding_window": 4096,
                     "max_position_embeddings": 131072})",
     .windows = Windows::kAll},
    {.model_type = "mixtral",
     .defaults = R"({"num_key_value_heads": 8, "rms_norm_eps": 1e-5, "rope_theta": 1e6,
                     "max_position_embeddings": 131072, "num_local_experts": 8,
                     "num_experts_per_tok": 2, "norm_topk_prob": true})",
     .windows = Windows::kAll,
     .feed_forward = {"w1", "w3", "w2"},
     .experts = "block_sparse_moe"},
    {.model_type = "qwen2",
     .defaults = R"({"sliding_window": 4096, "max_window_layers": 28})",
     .windows = Windows::kLaterIfAsked},
    {.model_type = "qwen3",
     .defaults = R"({"head_dim": 128, "sliding_window": 4096, "max_window_layers": 28})",
     .windows = Windows::kLaterIfAsked,
     .norms_heads = true},
    {.model_type = "qwen3_moe",
     .defaults = R"({"num_key_value_heads": 4, "sliding_window": 4096, "num_local_experts": 128,
                     "num_experts_per_tok": 8, "moe_intermediate_size": 768})",
     .windows = Windows::kAllIfAsked,
     .norms_heads = true,
     .experts = "mlp"},
    {.model_type = "gemma2",
     .defaults = R"({"num_key_value_heads": 4, "head_dim": 256, "tie_word_embeddings": true,
                     "max_position_embeddings": 8192, "sliding_window": 4096,
                     "sliding_window_pattern": 2, "query_pre_attn_scalar": 256,
                     "attn_logit_softcapping": 50, "final_logit_softcapping": 30})",
     .windows = Windows::kPattern,
     .is_gemma = true,
     .caps_scores = true},
    {.model_type = "gemma3_text",
     .defaults = R"({"vocab_size": 262208, "num_attention_heads": 8, "num_key_value_heads": 4,
                     "head_dim": 256, "tie_word_embeddings": true, "rope_theta": 1e6,
                     "rope_local_base_freq": 1e4, "max_position_embeddings": 131072,
                     "sliding_window": 4096, "sliding_window_pattern": 6,
                     "query_pre_attn_scalar": 256})",
     .windows = Windows::kPattern,
     .norms_heads = true,
     .is_gemma = true},
    {.model_type = "phi3",
     .defaults = R"({"rms_norm_eps": 1e-5, "max_position_embeddings": 4096,
                     "original_max_position_embeddings": 4096})",
     .windows = Windows::kAll,
     .joins_projections = true,
     .feed_forward = {"gate_up_proj", nullptr}},
};

constexpr EncoderNames kBert = {
    .layers = "encoder.layer.",
    .projections = {"attention.self.query", "attention.self.key", "attention.self.value"},
    .attention_output = "attention.output.dense",
    .attention_norm = "attention.output.LayerNorm",
    .up = "intermediate.dense",
    .down = "output.dense",
    .output_norm = "output.LayerNorm",
    .layer_count = "num_hidden_layers",
    .head_count = "num_attention_heads",
    .hidden_size = "hidden_size",
    .inner_size = "intermediate_size",
    .activation = "hidden_act"};

constexpr EncoderNames kDistilBert = {
    .layers = "transformer.layer.",
    .projections = {"attention.q_lin", "attention.k_lin", "attention.v_lin"},
    .attention_output = "attention.out_lin",
    .attention_norm = "sa_layer_norm",
    .up = "ffn.lin1",
    .down = "ffn.lin2",
    .output_norm = "output_layer_norm",
    .layer_count = "n_layers",
    .head_count = "n_heads",
    .hidden_size = "dim",
    .inner_size = "hidden_dim",
    .activation = "activation"};

constexpr EncoderFamily LikeRoberta(const char* model_type) {
  return {.model_type = model_type,
          .prefix = "roberta.",
          .names = kBert,
          .pooler = "classifier.dense",
          .classifier = "classifier.out_proj",
          .skips_padding_position = true};
}

constexpr EncoderFamily kEncoders[] = {
    {"bert", "bert.", kBert, "bert.pooler.dense", "classifier"},
    LikeRoberta("roberta"),
    LikeRoberta("xlm-roberta"),
    LikeRoberta("camembert"),
    {.model_type = "distilbert",
     .prefix = "distilbert.",
     .names = kDistilBert,
     .pooler = "pre_classifier",
     .classifier = "classifier",
     .pools_with_relu = true,
     .has_token_types = false},
};

}  // namespace

std::span<const DecoderFamily> DecoderFamilies() { return kDecoders; }
std::span<const EncoderFamily> EncoderFamilies() { return kEncoders; }

}  // namespace tiercel::huggingface
