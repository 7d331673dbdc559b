#include "convert/text/settings.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>

#include "nlohmann/json.hpp"
#include "text/settings/settings_generated.h"

namespace tiercel::text {
namespace {

using schema::Pooling;
using schema::Task;
using Names = std::map<std::string, std::string>;

// transformers' own, for a model that samples and names none.
constexpr int32_t kDefaultTopK = 50;

// A schema::Settings.
struct Plan {
  Task task = Task::kNone;
  Names special_tokens;
  std::vector<int32_t> eos_ids;
  int32_t context_length = 0;
  float temperature = 0;
  int32_t top_k = 0;
  float top_p = 1;
  float min_p = 0;
  float repetition_penalty = 1;
  int32_t max_tokens = 0;
  bool truncate_left = false;
  int32_t pad_id = 0;
  bool lowercase = false;
  std::vector<Pooling> pooling = {Pooling::kMean};
  bool pool_prompt = true;
  bool normalize = false;
  Names prompts;
  std::string default_prompt;
  bool sigmoid = false;
  std::string unsupported_module;
};

// Calls use(object) for a file, which it names in any failure.
template <class Use>
void WithFile(const ReadFile& read, const std::string& name, const Use& use) {
  const Object object = ReadObject(read, name);
  Within(name, [&] { use(object); });
}

float Real(const Object& object, const char* key, float if_absent) {
  const Object::Json* value = object.Find(key);
  if (value == nullptr) return if_absent;
  if (!value->is_number() || value->get<double>() < 0 || value->get<double>() > Object::kMaxSize)
    Invalid("expected a number, not negative, as '%s'", key);
  return value->get<float>();
}

// 0 if there is none. Files say that with -1, or with a huge number.
int32_t Limit(const Object& object, const char* key) {
  const Object::Json* value = object.Find(key);
  if (value == nullptr) return 0;
  if (!value->is_number()) Invalid("expected a number as '%s'", key);
  const double limit = value->get<double>();
  return limit < 1 || limit > Object::kMaxSize ? 0 : static_cast<int32_t>(limit);
}

// Leaves them as they are if the file names none.
void ReadEndIds(const Object& object, Plan& plan) {
  const Object::Json* value = object.Find("eos_token_id");
  if (value == nullptr || *value == -1) return;
  plan.eos_ids.clear();
  for (const int64_t id : value->is_array() ? object.Counts("eos_token_id")
                                            : std::vector{object.Size("eos_token_id", 0)})
    plan.eos_ids.push_back(static_cast<int32_t>(std::min<int64_t>(id, INT32_MAX)));
}

Task TaskOf(const Object& config) {
  if (!config.Has("model_type") || config.Flag("is_encoder_decoder")) return Task::kNone;
  const auto names =
      config.Has("architectures") ? config.Texts("architectures") : std::vector<std::string>();
  if (names.empty()) return Task::kEmbedding;
  constexpr std::pair<std::string_view, Task> kEndings[] = {
      {"ForCausalLM", Task::kGeneration},
      {"LMHeadModel", Task::kGeneration},
      {"ForConditionalGeneration", Task::kGeneration},
      {"ForSequenceClassification", Task::kReranking},
      {"ForMaskedLM", Task::kEmbedding},
      {"ForPreTraining", Task::kEmbedding},
      {"Model", Task::kEmbedding}};
  for (const auto& [ending, task] : kEndings) {
    if (names[0].ends_with(ending)) return task;
  }
  return Task::kNone;
}

// The graph's own is right where positions are scaled or offset.
int32_t ContextLength(const Object& config, const graph::Graph& graph) {
  for (const auto& [key, value] : graph.metadata) {
    int32_t length = 0;
    if (key == "context_length") std::from_chars(value.data(), value.data() + value.size(), length);
    if (length > 0) return length;
  }
  const std::string type = config.Text("model_type", "");
  const bool skips_two = type.ends_with("roberta") || type == "camembert" || type == "mpnet";
  const int32_t rows =
      Limit(config, config.Has("n_positions") ? "n_positions" : "max_position_embeddings");
  return std::max(rows - (skips_two ? 2 : 0), 0);
}

// `name` is that of a PyTorch class.
void ReadActivation(const std::string& name, Plan& plan) {
  if (name.empty()) return;
  plan.sigmoid = name.ends_with("Sigmoid");
  if (!plan.sigmoid && !name.ends_with("Identity")) plan.unsupported_module = name;
}

void ReadConfig(const Object& whole, const graph::Graph& graph, Plan& plan) {
  plan.task = TaskOf(whole);
  const Object config = whole.Has("text_config") ? whole.Over(whole.Child("text_config")) : whole;
  plan.context_length = ContextLength(config, graph);
  plan.pad_id = Limit(config, "pad_token_id");
  ReadEndIds(config, plan);
  if (plan.task != Task::kReranking) return;
  plan.sigmoid = config.Has("id2label") ? config.Child("id2label").Keys().size() == 1
                                        : Limit(config, "num_labels") == 1;
  ReadActivation(config.Text("sbert_ce_default_activation_function", ""), plan);
  if (config.Has("sentence_transformers"))
    ReadActivation(config.Child("sentence_transformers").Text("activation_fn", ""), plan);
}

void ReadGeneration(const Object& config, Plan& plan) {
  ReadEndIds(config, plan);
  plan.repetition_penalty = Real(config, "repetition_penalty", 1);
  if (!config.Flag("do_sample")) return;
  plan.temperature = Real(config, "temperature", 1);
  plan.top_k = config.Has("top_k") ? Limit(config, "top_k") : kDefaultTopK;
  plan.top_p = Real(config, "top_p", 1);
  plan.min_p = Real(config, "min_p", 0);
}

void ReadPooling(const Object& config, Plan& plan) {
  struct Mode {
    const char* name;
    const char* flag;  // As older files have it.
    Pooling pooling;
  };
  constexpr Mode kModes[] = {
      {"cls", "pooling_mode_cls_token", Pooling::kFirst},
      {"max", "pooling_mode_max_tokens", Pooling::kMax},
      {"mean", "pooling_mode_mean_tokens", Pooling::kMean},
      {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", Pooling::kMeanSqrtLength},
      {"weightedmean", "pooling_mode_weightedmean_tokens", Pooling::kWeightedMean},
      {"lasttoken", "pooling_mode_lasttoken", Pooling::kLast}};
  plan.pool_prompt = config.Flag("include_prompt", true);
  plan.pooling.clear();
  if (const Object::Json* given = config.Find("pooling_mode")) {
    for (const std::string& name : given->is_array() ? config.Texts("pooling_mode")
                                                     : std::vector{config.Text("pooling_mode")}) {
      const Mode* mode = std::ranges::find(kModes, name, &Mode::name);
      if (mode == std::end(kModes)) return void(plan.unsupported_module = "pooling by " + name);
      plan.pooling.push_back(mode->pooling);
    }
    return;
  }
  for (const Mode& mode : kModes) {
    if (config.Flag(mode.flag, mode.pooling == Pooling::kMean))
      plan.pooling.push_back(mode.pooling);
  }
}

// sentence-transformers' pipeline.
void ReadModules(const ReadFile& read, Plan& plan) {
  constexpr const char* kModules = "modules.json";
  std::vector<std::pair<std::string, std::string>> modules;
  Within(kModules, [&] {
    for (const Object& module : Object::ParseList(read(kModules).value_or("[]"))) {
      const std::string type = module.Text("type");
      const std::string path = module.Text("path", "");
      if (std::filesystem::path(path).filename() != path || path == "..")
        Invalid("expected a module in the same folder, found '%.80s'", path.c_str());
      modules.emplace_back(type.substr(type.rfind('.') + 1), path);
    }
  });
  for (const auto& [type, path] : modules) {
    if (type == "Pooling") {
      plan.task = Task::kEmbedding;
      const std::string name = path + (path.empty() ? "" : "/") + "config.json";
      Within(name, [&] {
        const std::optional<std::string> text = read(name);
        if (text) return ReadPooling(Object::Parse(*text), plan);
        plan.unsupported_module = "Pooling without " + name;
      });
    } else if (type == "Normalize") {
      plan.normalize = true;
    } else if (type != "Transformer") {
      plan.unsupported_module = type;
    }
  }
}

void ReadPrompts(const Object& config, Plan& plan) {
  ReadActivation(config.Text("activation_fn", ""), plan);
  plan.default_prompt = config.Text("default_prompt_name", "");
  if (!config.Has("prompts")) return;
  const Object prompts = config.Child("prompts");
  for (const std::string& name : prompts.Keys()) plan.prompts[name] = prompts.Text(name, "");
}

std::string Write(const Plan& plan) {
  flatbuffers::FlatBufferBuilder builder;
  const auto write = [&](const Names& names) {
    std::vector<flatbuffers::Offset<schema::Named>> list;
    for (const auto& [name, text] : names) {
      const auto stored_name = builder.CreateString(name);
      list.push_back(schema::CreateNamed(builder, stored_name, builder.CreateString(text)));
    }
    return list;
  };
  const auto or_null = [](const std::string& text) {
    return text.empty() ? nullptr : text.c_str();
  };
  const auto special_tokens = write(plan.special_tokens);
  const auto prompts = write(plan.prompts);
  builder.Finish(schema::CreateSettingsDirect(
      builder, plan.task, &special_tokens, &plan.eos_ids, plan.context_length, plan.temperature,
      plan.top_k, plan.top_p, plan.min_p, plan.repetition_penalty, plan.max_tokens,
      plan.truncate_left, plan.pad_id, plan.lowercase, &plan.pooling, plan.pool_prompt,
      plan.normalize, &prompts, or_null(plan.default_prompt), plan.sigmoid,
      or_null(plan.unsupported_module)));
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

}  // namespace

std::string WriteSettings(const ReadFile& read, const Object& tokenizer_config,
                          const SpecialTokens& special, const TokenList& tokens,
                          const graph::Graph& graph) {
  Plan plan;
  plan.special_tokens = special.named;
  WithFile(read, "config.json", [&](const Object& config) { ReadConfig(config, graph, plan); });
  WithFile(read, "genai_config.json", [&](const Object& config) {
    if (!config.Has("model")) return;
    plan.task = Task::kGeneration;
    plan.context_length = Limit(config.Child("model"), "context_length");
    ReadEndIds(config.Child("model"), plan);
    if (config.Has("search")) ReadGeneration(config.Child("search"), plan);
  });
  WithFile(read, "generation_config.json",
           [&](const Object& config) { ReadGeneration(config, plan); });
  Within("tokenizer_config.json", [&] {
    plan.truncate_left = tokenizer_config.Text("truncation_side", "") == "left";
    plan.max_tokens = Limit(tokenizer_config, "model_max_length");
  });
  WithFile(read, "sentence_bert_config.json", [&](const Object& config) {
    if (const int32_t limit = Limit(config, "max_seq_length")) plan.max_tokens = limit;
    plan.lowercase = config.Flag("do_lower_case");
  });
  WithFile(read, "config_sentence_transformers.json",
           [&](const Object& config) { ReadPrompts(config, plan); });
  ReadModules(read, plan);

  if (plan.max_tokens == 0 || (plan.context_length != 0 && plan.context_length < plan.max_tokens))
    plan.max_tokens = plan.context_length;
  const auto id_of = [&](const char* name) {
    const auto found = plan.special_tokens.find(name);
    return found != plan.special_tokens.end() ? tokens.Find(found->second) : -1;
  };
  if (const int32_t id = id_of("pad_token"); id >= 0) plan.pad_id = id;
  if (const int32_t id = id_of("eos_token"); id >= 0 && plan.eos_ids.empty()) plan.eos_ids = {id};
  return Write(plan);
}

}  // namespace tiercel::text
