#include <cinttypes>
#include <cmath>

#include "serialization/huggingface/models.h"

namespace tiercel::huggingface {
namespace {

constexpr const char* kDefaults = R"({
  "hidden_act": "gelu", "activation": "gelu", "layer_norm_eps": 1e-12, "type_vocab_size": 2,
  "max_position_embeddings": 512, "pad_token_id": 1, "position_embedding_type": "absolute"})";

class Encoder {
 public:
  Encoder(const EncoderFamily& family, const Object& config, Layers& layers)
      : family_(family),
        names_(family.names),
        config_(config.Over(Object::Parse(kDefaults))),
        layers_(layers),
        prefix_(layers.FindPrefix({family.prefix, ""}, "embeddings.word_embeddings.weight")),
        hidden_(config_.Size(names_.hidden_size)),
        heads_(config_.Size(names_.head_count)),
        ids_(layers.Indices("input_ids", {"tokens"})),
        types_(layers.Indices("token_type_ids", {"tokens"})),
        positions_(layers.Indices("positions", {"tokens"})),
        offsets_(layers.Indices("query_offsets", {"sequences + 1"})) {
    if (hidden_ % heads_ != 0)
      lowering::Invalid("%" PRId64 " heads cannot share a size of %" PRId64, heads_, hidden_);
    if (config_.Flag("is_decoder"))
      lowering::Unsupported("expected an encoder, found 'is_decoder'");
    if (const std::string type = config_.Text("position_embedding_type"); type != "absolute")
      lowering::Unsupported("expected absolute position embeddings, found '%s'", type.c_str());
  }

  void Build() {
    const bool classifies = HeadOf(config_) == "ForSequenceClassification";
    Tensor x = Embed();
    const int64_t count = config_.Size(names_.layer_count);
    for (int64_t layer = 0; layer < count; ++layer) {
      x = Layer(x, prefix_ + names_.layers + std::to_string(layer) + ".",
                classifies && layer + 1 == count);
    }
    layers_.RequireAllUsed(prefix_ + names_.layers);
    if (!classifies)
      return layers_.graph().AddOutput("last_hidden_state", x.value(), {"tokens", ""});
    x = layers_.Linear(x, family_.pooler, hidden_);
    x = family_.pools_with_relu ? Max(x, 0) : Apply(Opcode::kTanh, x);
    const int64_t labels = config_.Has("id2label") ? std::ssize(config_.Child("id2label").Keys())
                           : config_.Has("num_labels") ? config_.Size("num_labels")
                                                       : 2;
    if (labels == 0) lowering::Invalid("expected some labels in 'id2label', found none");
    layers_.graph().AddOutput("logits", layers_.Linear(x, family_.classifier, labels).value(),
                              {"sequences", ""});
  }

 private:
  Tensor Norm(Tensor x, const std::string& module) {
    return layers_.LayerNorm(x, module, config_.Positive("layer_norm_eps"));
  }

  Tensor Embed() {
    const std::string module = prefix_ + "embeddings.";
    const auto look_up = [&](const char* table, int64_t rows, Tensor indices, int64_t first = 0) {
      return layers_.Table(module + table, rows, hidden_, first).Gather(0, indices);
    };
    Tensor x = look_up("word_embeddings", config_.Size("vocab_size"), ids_);
    if (family_.has_token_types)
      x = x + look_up("token_type_embeddings", config_.Size("type_vocab_size"), types_);
    const int64_t first = family_.skips_padding_position ? config_.Size("pad_token_id", 0) + 1 : 0;
    const int64_t rows = config_.Size("max_position_embeddings", first + 1);
    layers_.graph().metadata.emplace_back("context_length", std::to_string(rows - first));
    return Norm(x + look_up("position_embeddings", rows, positions_, first), module + "LayerNorm");
  }

  Tensor Layer(Tensor x, const std::string& module, bool keeps_first_rows) {
    Projections projections;
    for (const char* name : names_.projections) projections.push_back({module + name, hidden_});
    const int64_t size = hidden_ / heads_;
    const Tensor qkv = layers_.Linear(x, projections).Reshape({-1, 3 * heads_, size});
    const auto part = [&](int i) { return qkv.Slice(1, i * heads_, (i + 1) * heads_); };
    layers_.emit().SetSource(module + "attention");
    const PackedAttentionOp attention = {{static_cast<float>(1 / std::sqrt(size))}};
    Tensor y =
        layers_.emit().Add(attention, {part(0), part(1), part(2), offsets_}).Reshape({-1, hidden_});
    if (keeps_first_rows) {
      // An empty sequence at the end starts past the last row.
      const Tensor rows = Min(offsets_.Slice(0, 0, -1), (x.Dim(0) - 1).Cast(DType::kInt32));
      x = x.Gather(0, rows);
      y = y.Gather(0, rows);
    }
    x = Norm(layers_.Linear(y, module + names_.attention_output, hidden_) + x,
             module + names_.attention_norm);
    y = layers_.Linear(x, module + names_.up, config_.Size(names_.inner_size));
    y = Activate(y, config_, names_.activation);
    return Norm(layers_.Linear(y, module + names_.down, hidden_) + x, module + names_.output_norm);
  }

  const EncoderFamily& family_;
  const EncoderNames& names_;
  Object config_;
  Layers& layers_;
  std::string prefix_;
  int64_t hidden_;
  int64_t heads_;
  Tensor ids_;
  Tensor types_;
  Tensor positions_;
  Tensor offsets_;
};

}  // namespace

void BuildEncoder(const EncoderFamily& family, const Object& config, Layers& layers) {
  Encoder(family, config, layers).Build();
}

}  // namespace tiercel::huggingface
