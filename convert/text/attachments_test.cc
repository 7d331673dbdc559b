#include "convert/text/attachments.h"

#include <gtest/gtest.h>

#include <map>

#include "text/settings/settings_generated.h"

namespace tiercel::text {
namespace {

using schema::Pooling;
using schema::Task;
using Files = std::map<std::string, std::string>;

class SettingsTest : public testing::Test {
 protected:
  Status Attach(Files files) {
    files.emplace("tokenizer.json", R"({"model": {"vocab": {"a": 0, "<pad>": 1, "</s>": 2}}})");
    const auto read = [&](const std::string& name) {
      return files.contains(name) ? std::optional(files[name]) : std::nullopt;
    };
    return AttachFiles(read, graph_);
  }

  const schema::Settings& Read(const Files& files) {
    const Status status = Attach(files);
    if (!status.ok()) throw std::runtime_error(status.message());
    return *schema::GetSettings(graph_.metadata.back().second.data());
  }

  graph::Graph graph_;
};

template <class T>
std::vector<T> ListOf(const flatbuffers::Vector<T>* stored) {
  std::vector<T> list;
  list.reserve(stored->size());
  for (uint32_t i = 0; i < stored->size(); ++i) list.push_back(stored->Get(i));
  return list;
}

TEST_F(SettingsTest, ADecoderSamplesOnlyIfItAsksTo) {
  Files files = {{"config.json", R"({"model_type": "llama", "architectures": ["LlamaForCausalLM"],
                                     "eos_token_id": 7, "max_position_embeddings": 64})"},
                 {"generation_config.json", R"({"temperature": 0.5, "repetition_penalty": 1.5})"}};
  const schema::Settings& greedy = Read(files);
  EXPECT_EQ(greedy.task(), Task::kGeneration);
  EXPECT_EQ(ListOf(greedy.eos_ids()), std::vector{7});
  EXPECT_EQ(greedy.context_length(), 64);
  EXPECT_EQ(greedy.temperature(), 0);
  EXPECT_EQ(greedy.repetition_penalty(), 1.5);

  files["generation_config.json"] = R"({"do_sample": true, "top_p": 0.75, "eos_token_id": [8, 9]})";
  graph_.metadata = {{"context_length", "256"}};
  const schema::Settings& sampled = Read(files);
  EXPECT_EQ(ListOf(sampled.eos_ids()), (std::vector{8, 9}));
  EXPECT_EQ(sampled.context_length(), 256);
  EXPECT_EQ(sampled.temperature(), 1);
  EXPECT_EQ(sampled.top_k(), 50);
  EXPECT_EQ(sampled.top_p(), 0.75);
}

TEST_F(SettingsTest, TheTokenizerNamesWhatTheModelDoesNot) {
  const schema::Settings& settings =
      Read({{"config.json", R"({"model_type": "xlm-roberta", "max_position_embeddings": 514})"},
            {"tokenizer_config.json", R"({"eos_token": {"content": "</s>"}, "pad_token": "<pad>",
            "truncation_side": "left", "model_max_length": 1000000000000000019884624838656})"}});
  EXPECT_EQ(ListOf(settings.eos_ids()), std::vector{2});
  EXPECT_EQ(settings.pad_id(), 1);
  EXPECT_EQ(settings.max_tokens(), 512);
  EXPECT_TRUE(settings.truncate_left());
  EXPECT_EQ(ListOf(settings.pooling()), std::vector{Pooling::kMean});
  EXPECT_FALSE(settings.normalize());
}

TEST_F(SettingsTest, AnEmbedderFollowsItsModules) {
  Files files = {
      {"modules.json", R"([{"type": "models.Transformer"}, {"type": "models.Pooling", "path": "1"},
                           {"type": "models.Normalize", "path": "2"}])"},
      {"1/config.json", R"({"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false,
                            "pooling_mode_max_tokens": true, "include_prompt": false})"},
      {"sentence_bert_config.json", R"({"max_seq_length": 128, "do_lower_case": true})"},
      {"config_sentence_transformers.json",
       R"({"prompts": {"query": "q: "}, "default_prompt_name": "query"})"}};
  const schema::Settings& settings = Read(files);
  EXPECT_EQ(settings.task(), Task::kEmbedding);
  EXPECT_EQ(ListOf(settings.pooling()), (std::vector{Pooling::kFirst, Pooling::kMax}));
  EXPECT_TRUE(settings.normalize() && settings.lowercase() && !settings.pool_prompt());
  EXPECT_EQ(settings.max_tokens(), 128);
  EXPECT_EQ(settings.prompts()->Get(0)->text()->str(), "q: ");
  EXPECT_EQ(settings.default_prompt()->str(), "query");
  EXPECT_EQ(settings.unsupported_module(), nullptr);

  files["1/config.json"] = R"({"pooling_mode": "lasttoken"})";
  EXPECT_EQ(ListOf(Read(files).pooling()), std::vector{Pooling::kLast});
  files["modules.json"] = R"([{"type": "models.Dense", "path": "2_Dense"}])";
  EXPECT_EQ(Read(files).unsupported_module()->str(), "Dense");
}

TEST_F(SettingsTest, OneLabelHasASigmoidUnlessTheModelSaysOtherwise) {
  const std::string start = R"({"model_type": "bert", "id2label": {"0": "score"},
                                "architectures": ["BertForSequenceClassification"])";
  const schema::Settings& settings = Read({{"config.json", start + "}"}});
  EXPECT_EQ(settings.task(), Task::kReranking);
  EXPECT_TRUE(settings.sigmoid());
  const std::string end = R"(, "sbert_ce_default_activation_function": "torch.nn.Identity"})";
  EXPECT_FALSE(Read({{"config.json", start + end}}).sigmoid());
}

TEST_F(SettingsTest, AMistakeNamesItsFile) {
  EXPECT_STREQ(Attach({{"generation_config.json", R"({"repetition_penalty": "1"})"}}).message(),
               "generation_config.json: expected a number, not negative, as 'repetition_penalty'");
  EXPECT_STREQ(Attach({{"modules.json", R"([{"type": "Pooling", "path": "../a"}])"}}).message(),
               "modules.json: expected a module in the same folder, found '../a'");
}

}  // namespace
}  // namespace tiercel::text
