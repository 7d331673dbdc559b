#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <map>

#include "serialization/huggingface/models.h"
#include "serialization/huggingface/rotary.h"
#include "serialization/lowering/paged_ports.h"

namespace tiercel::huggingface {
namespace {

using lowering::Invalid;
using lowering::Unsupported;

constexpr const char* kCommonDefaults = R"({
  "hidden_act": "silu", "hidden_activation": "gelu_pytorch_tanh", "rms_norm_eps": 1e-6,
  "rope_theta": 1e4, "max_position_embeddings": 32768, "decoder_sparse_step": 1,
  "mlp_only_layers": []})";

constexpr const char* kFull = "full_attention";
constexpr const char* kSliding = "sliding_attention";

class Decoder {
 public:
  Decoder(const DecoderFamily& family, const Object& config, Layers& layers)
      : family_(family),
        config_(config.Over(Object::Parse(family.defaults)).Over(Object::Parse(kCommonDefaults))),
        layers_(layers),
        emit_(layers.emit()),
        prefix_(layers.FindPrefix({"model.", "", "language_model.model.", "model.language_model."},
                                  "embed_tokens.weight")),
        hidden_(config_.Size("hidden_size")),
        heads_(config_.Size("num_attention_heads")),
        key_heads_(SizeOr("num_key_value_heads", heads_)),
        head_size_(SizeOr("head_dim", hidden_ / heads_)),
        context_length_(config_.Size("max_position_embeddings")),
        ports_(emit_) {
    if (heads_ % key_heads_ != 0 || head_size_ == 0) {
      Invalid("%" PRId64 " heads of %" PRId64 " cannot share %" PRId64 " key heads", heads_,
              head_size_, key_heads_);
    }
    if (config_.Flag("use_bidirectional_attention"))
      Unsupported("expected a causal model, found 'use_bidirectional_attention'");
    if (!config_.Flag("is_causal", true))
      Unsupported("expected a causal model, found that 'is_causal' is false");
    if (config_.Has("layer_types")) layer_types_ = config_.Texts("layer_types");
  }

  void Build() {
    const std::string embedding = prefix_ + "embed_tokens";
    const int64_t vocabulary = config_.Size("vocab_size");
    // The head's layout serves the lookup too, so that a tied table is stored once.
    std::optional<Tensor> tied;
    if (layers_.Has(HeadModule() + ".weight")
            ? layers_.AreAlike(embedding, HeadModule(), vocabulary, hidden_)
            : config_.Flag("tie_word_embeddings")) {
      tied = layers_.Matrix({{embedding, vocabulary}}, hidden_);
    }
    emit_.SetSource(embedding);
    Tensor x = tied ? tied->Gather(1, ports_.ids()).Transpose({1, 0})
                    : layers_.Table(embedding, vocabulary, hidden_).Gather(0, ports_.ids());
    if (family_.is_gemma) x = x * std::sqrt(hidden_);

    const int64_t count = config_.Size("num_hidden_layers");
    for (int64_t layer = 0; layer < count; ++layer) x = Layer(x, layer, layer + 1 == count);
    layers_.RequireAllUsed(prefix_ + "layers.");

    x = Norm(x, prefix_ + "norm");
    emit_.SetSource(HeadModule());
    Tensor logits = tied ? MatMul(x, *tied) : layers_.Linear(x, HeadModule(), vocabulary);
    const double cap = family_.is_gemma ? config_.Positive("final_logit_softcapping", 0) : 0;
    if (cap != 0) logits = Apply(Opcode::kTanh, logits / cap) * cap;
    ports_.Finish(logits, context_length_);
  }

 private:
  int64_t SizeOr(const char* key, int64_t if_absent) const {
    return config_.Has(key) ? config_.Size(key) : if_absent;
  }
  std::string HeadModule() const {
    return prefix_.starts_with("language_model.") ? "language_model.lm_head" : "lm_head";
  }

  bool Slides(int64_t layer) const {
    if (family_.windows == Windows::kNone) return false;
    if (!layer_types_.empty()) {
      const std::string type = layer < std::ssize(layer_types_) ? layer_types_[layer] : "";
      if (type == kFull || type == kSliding) return type == kSliding;
      Unsupported("expected layer %" PRId64 " to be of type %s or %s, found '%s'", layer, kFull,
                  kSliding, type.c_str());
    }
    if (family_.windows == Windows::kPattern)
      return (layer + 1) % config_.Size("sliding_window_pattern") != 0;
    if (!config_.Has("sliding_window")) return false;
    return family_.windows == Windows::kAll ||
           (config_.Flag("use_sliding_window") && (family_.windows == Windows::kAllIfAsked ||
                                                   layer >= config_.Size("max_window_layers", 0)));
  }

  std::vector<float> NormScales(const std::string& module, int64_t size) {
    std::vector<float> scales = layers_.Vector(module + ".weight", size);
    for (float& scale : scales) scale += family_.is_gemma ? 1 : 0;
    return scales;
  }

  NormOp RmsNorm(int axis) const {
    return {axis, static_cast<float>(config_.Positive("rms_norm_eps")), false};
  }

  Tensor Norm(Tensor x, const std::string& module) {
    emit_.SetSource(module);
    return emit_.Add(RmsNorm(1), {x, emit_.Reals(NormScales(module, hidden_))});
  }

  // x holds the heads of the queries and then those of the keys.
  Tensor NormHeads(Tensor x, const std::string& module) {
    std::vector<float> scales;
    for (const auto& [name, heads] : {std::pair("q_norm", heads_), {"k_norm", key_heads_}}) {
      const std::vector<float> own = NormScales(module + name, head_size_);
      for (int64_t i = 0; i < heads; ++i) scales.insert(scales.end(), own.begin(), own.end());
    }
    emit_.SetSource(module + "q_norm");
    return emit_.Add(RmsNorm(2), {x}) * emit_.Reals(scales).Reshape({-1, head_size_});
  }

  const Rotary& RotaryFor(bool slides) {
    // Only Gemma's two types of layer differ in this.
    const std::string type = slides && family_.is_gemma ? kSliding : kFull;
    const Rotary& rotary =
        rotaries_.try_emplace(type, config_, type, head_size_, ports_.positions()).first->second;
    context_length_ = std::min(context_length_, rotary.position_limit().value_or(INT64_MAX));
    return rotary;
  }

  // Gives the heads' results side by side.
  Tensor Attend(Tensor x, const std::string& module, int64_t layer) {
    const int64_t turned = heads_ + key_heads_;
    const int64_t all = turned + key_heads_;
    const Projections projections = family_.joins_projections
                                        ? Projections{{module + "qkv_proj", all * head_size_}}
                                        : Projections{{module + "q_proj", heads_ * head_size_},
                                                      {module + "k_proj", key_heads_ * head_size_},
                                                      {module + "v_proj", key_heads_ * head_size_}};
    const Tensor qkv = layers_.Linear(x, projections).Reshape({-1, all, head_size_});
    Tensor qk = qkv.Slice(1, 0, turned);
    if (family_.norms_heads) qk = NormHeads(qk, module);
    const bool slides = Slides(layer);
    const Rotary& rotary = RotaryFor(slides);
    emit_.SetSource(module + "attention");
    qk = rotary.Apply(qk);

    const double squared = family_.is_gemma ? config_.Positive("query_pre_attn_scalar")
                                            : static_cast<double>(head_size_);
    const double cap = family_.caps_scores ? config_.Positive("attn_logit_softcapping", 0) : 0;
    const Scoring scoring = {static_cast<float>(1 / std::sqrt(squared)),
                             slides ? static_cast<int>(config_.Size("sliding_window")) : 0,
                             static_cast<float>(cap)};
    return ports_
        .Attend(qk.Slice(1, 0, heads_), qk.Slice(1, heads_, turned), qkv.Slice(1, turned, all),
                scoring)
        .Reshape({-1, heads_ * head_size_});
  }

  Projections GateAndUp(const std::string& module, int64_t size) const {
    const FeedForwardNames& names = family_.feed_forward;
    if (names.up == nullptr) return {{module + names.gate, 2 * size}};
    return {{module + names.gate, size}, {module + names.up, size}};
  }

  Tensor Gated(Tensor both) const {
    const int64_t size = both.FixedDim(-1) / 2;
    const char* activation = family_.is_gemma ? "hidden_activation" : "hidden_act";
    return Activate(both.Slice(-1, 0, size), config_, activation) * both.Slice(-1, size, 2 * size);
  }

  Tensor MixExperts(Tensor x, const std::string& module) {
    const int64_t count =
        config_.Size(config_.Has("num_experts") ? "num_experts" : "num_local_experts");
    const int64_t chosen = config_.Size("num_experts_per_tok");
    if (chosen > count)
      Invalid("%" PRId64 " of %" PRId64 " experts cannot be chosen", chosen, count);
    const Tensor odds = emit_.Add(SoftmaxOp{1}, {layers_.Linear(x, module + "gate", count)});
    const lowering::Tensors best = emit_.AddNode(TopKOp{1}, {odds, emit_.List({chosen})});
    const Tensor shares = config_.Flag("norm_topk_prob")
                              ? best[0] / best[0].Reduce(ReduceKind::kSum, {1}, true)
                              : best[0];
    const int64_t size = config_.Size(config_.Has("moe_intermediate_size") ? "moe_intermediate_size"
                                                                           : "intermediate_size");
    std::vector<Projections> ups;
    std::vector<Projections> downs;
    for (int64_t i = 0; i < count; ++i) {
      const std::string expert = module + "experts." + std::to_string(i) + ".";
      ups.push_back(GateAndUp(expert, size));
      downs.push_back({{expert + family_.feed_forward.down, hidden_}});
    }
    emit_.SetSource(module + "experts.gate_up_proj");
    x = Gated(
        emit_.Add(ExpertMatMulOp{}, {x.Unsqueeze({1}), layers_.Matrices(ups, hidden_), best[1]}));
    emit_.SetSource(module + "experts.down_proj");
    x = emit_.Add(ExpertMatMulOp{}, {x, layers_.Matrices(downs, size), best[1]});
    return (x * shares.Unsqueeze({2})).Reduce(ReduceKind::kSum, {1});
  }

  Tensor FeedForward(Tensor x, const std::string& module, int64_t layer) {
    if (family_.experts != nullptr && (layer + 1) % config_.Size("decoder_sparse_step") == 0 &&
        std::ranges::count(config_.Counts("mlp_only_layers"), layer) == 0) {
      return MixExperts(x, module + family_.experts + ".");
    }
    x = Gated(layers_.Linear(x, GateAndUp(module + "mlp.", config_.Size("intermediate_size"))));
    return layers_.Linear(x, module + "mlp." + family_.feed_forward.down, hidden_);
  }

  Tensor Layer(Tensor x, int64_t layer, bool is_last) {
    const std::string module = prefix_ + "layers." + std::to_string(layer) + ".";
    Tensor y = Attend(Norm(x, module + "input_layernorm"), module + "self_attn.", layer);
    if (is_last) {  // No later step looks from one row to another.
      emit_.SetSource("logit_rows");
      x = x.Gather(0, ports_.logit_rows());
      y = y.Gather(0, ports_.logit_rows());
    }
    y = layers_.Linear(y, module + "self_attn.o_proj", hidden_);
    if (!family_.is_gemma) {
      x = y + x;
      return FeedForward(Norm(x, module + "post_attention_layernorm"), module, layer) + x;
    }
    x = Norm(y, module + "post_attention_layernorm") + x;
    y = FeedForward(Norm(x, module + "pre_feedforward_layernorm"), module, layer);
    return Norm(y, module + "post_feedforward_layernorm") + x;
  }

  const DecoderFamily& family_;
  Object config_;
  Layers& layers_;
  lowering::Emitter& emit_;
  std::string prefix_;
  int64_t hidden_;
  int64_t heads_;
  int64_t key_heads_;
  int64_t head_size_;
  int64_t context_length_;
  lowering::PagedPorts ports_;
  std::vector<std::string> layer_types_;
  std::map<std::string, Rotary> rotaries_;
};

}  // namespace

void BuildDecoder(const DecoderFamily& family, const Object& config, Layers& layers) {
  Decoder(family, config, layers).Build();
}

}  // namespace tiercel::huggingface
