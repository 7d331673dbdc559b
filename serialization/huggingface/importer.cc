#include "serialization/huggingface/importer.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <set>

#include "serialization/huggingface/files.h"
#include "serialization/huggingface/models.h"

namespace tiercel::huggingface {
namespace {

namespace fs = std::filesystem;
using lowering::Unsupported;
using lowering::Unwrap;
using lowering::Within;

constexpr const char* kConfig = "config.json";
constexpr const char* kWeights = "model.safetensors";
constexpr const char* kIndex = "model.safetensors.index.json";

Object ReadJson(const fs::path& folder, const char* name, lowering::WatchedFiles& files) {
  return Within(name, [&] { return Object::Parse(ReadText(folder / name, files)); });
}

std::set<std::string> WeightFiles(const fs::path& folder, lowering::WatchedFiles& files) {
  if (Exists(folder / kWeights)) return {kWeights};
  if (!Exists(folder / kIndex)) {
    Unsupported("expected %s, %s or one ONNX export in the folder, found none%s", kWeights, kIndex,
                Exists(folder / "pytorch_model.bin") ? "; pytorch_model.bin is not read, so load "
                                                       "it in transformers and save it again"
                                                     : "");
  }
  const Object index = ReadJson(folder, kIndex, files);
  return Within(kIndex, [&] {
    const Object places = index.Child("weight_map");
    std::set<std::string> names;
    for (const std::string& tensor : places.Keys()) names.insert(places.Text(tensor));
    for (const std::string& name : names) {
      if (fs::path(name).filename() != name)
        lowering::Invalid("expected a shard in the same folder, found '%s'", name.c_str());
    }
    return names;
  });
}

void RequireHead(const Object& config, std::initializer_list<std::string_view> known) {
  if (!config.Has("architectures") || std::ranges::count(known, HeadOf(config)) != 0) return;
  const std::vector<std::string> names = config.Texts("architectures");
  Unsupported("the architecture '%s' is not supported; export it to ONNX",
              names.empty() ? "" : names[0].c_str());
}

// Refuses an unknown model before any of its weights are looked at.
std::function<void(Layers&)> ChooseBuilder(const Object& whole) {
  std::string type = whole.Text("model_type");
  if (whole.Has("quantization_config")) {
    Unsupported(
        "expected weights in floats, found a 'quantization_config'; convert the original "
        "model, and quantize that");
  }
  // Of a Gemma 3 that also takes pictures, only the language model is built.
  const bool is_part = type == "gemma3";
  if (is_part) type = "gemma3_text";
  const Object config = is_part ? whole.Child("text_config") : whole;
  std::string known;
  for (const DecoderFamily& family : DecoderFamilies()) {
    known.append(known.empty() ? "" : ", ").append(family.model_type);
    if (type != family.model_type) continue;
    RequireHead(whole, {"ForCausalLM", "ForConditionalGeneration"});
    return [=, &family](Layers& layers) { BuildDecoder(family, config, layers); };
  }
  for (const EncoderFamily& family : EncoderFamilies()) {
    known.append(", ").append(family.model_type);
    if (type != family.model_type) continue;
    RequireHead(whole, {"", "ForMaskedLM", "ForPreTraining", "ForSequenceClassification"});
    return [=, &family](Layers& layers) { BuildEncoder(family, config, layers); };
  }
  Unsupported("the architecture '%s' is not supported; export it to ONNX, or use one of %s",
              type.c_str(), known.c_str());
}

Result<graph::Graph> Import(const std::function<Object()>& read_config,
                            const std::function<void(Checkpoint&)>& add_files) try {
  const Object config = read_config();
  const auto build = Within(kConfig, [&] { return ChooseBuilder(config); });
  Checkpoint checkpoint;
  add_files(checkpoint);
  graph::Graph graph;
  Layers layers(graph, checkpoint);
  build(layers);
  return graph;
} catch (const lowering::Failure& failure) {
  return Error(failure.code, "%s", failure.message.c_str());
}

}  // namespace

Result<graph::Graph> ImportFolder(const std::string& folder, lowering::WatchedFiles& files) {
  if (!Exists(fs::path(folder) / kConfig)) {
    return Error(StatusCode::kUnsupported,
                 "expected a model's file, or a folder with %s or one ONNX export, found a folder "
                 "with neither",
                 kConfig);
  }
  Result<graph::Graph> graph = Import(
      [&] { return ReadJson(folder, kConfig, files); },
      [&](Checkpoint& checkpoint) {
        for (const std::string& name : WeightFiles(folder, files)) {
          checkpoint.Add(name,
                         Within(name, [&] { return Unwrap(files.Open(fs::path(folder) / name)); }));
        }
      });
  TIERCEL_TRY(files.RequireUnchanged());
  return graph;
}

Result<graph::Graph> ImportMemory(std::string_view config, std::span<const std::byte> safetensors) {
  return Import([&] { return Within(kConfig, [&] { return Object::Parse(config); }); },
                [&](Checkpoint& checkpoint) {
                  checkpoint.Add(kWeights, lowering::InputFile(format::FileBytes(safetensors)));
                });
}

std::string FindOnnxExport(const std::string& folder) {
  std::vector<fs::path> found;
  for (const fs::path& place : {fs::path(folder), fs::path(folder) / "onnx"}) {
    if (Exists(place / "model.onnx")) return place / "model.onnx";
    std::error_code absent;
    for (fs::directory_iterator entry(place, absent), end; entry != end; entry.increment(absent)) {
      if (entry->path().extension() == ".onnx") found.push_back(entry->path());
    }
  }
  return found.size() == 1 ? found[0].string() : "";
}

Result<int64_t> ReadDecoderContextLength(const std::string& folder,
                                         lowering::WatchedFiles& files) try {
  constexpr const char* kGenai = "genai_config.json";
  if (Exists(fs::path(folder) / kGenai)) {
    const Object config = ReadJson(folder, kGenai, files);
    return Within(kGenai, [&] { return config.Child("model").Size("context_length"); });
  }
  if (!Exists(fs::path(folder) / kConfig)) return 0;
  const Object config = ReadJson(folder, kConfig, files);
  return Within(kConfig, [&]() -> int64_t {
    const auto generates = [](const std::string& name) {
      return name.ends_with("ForCausalLM") || name.ends_with("LMHeadModel");
    };
    if (!config.Has("architectures") ||
        std::ranges::none_of(config.Texts("architectures"), generates)) {
      return 0;
    }
    const char* key = config.Has("n_positions") ? "n_positions" : "max_position_embeddings";
    return config.Has(key) ? config.Size(key) : 0;
  });
} catch (const lowering::Failure& failure) {
  return Error(failure.code, "%s", failure.message.c_str());
}

}  // namespace tiercel::huggingface
