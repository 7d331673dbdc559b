#include "megengine_lite/parsers.h"

#include <algorithm>
#include <climits>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "megengine_lite/errors.h"
#include "megengine_lite/layout.h"

namespace tiercel::megengine_lite {
namespace {

using Json = nlohmann::json;

constexpr const char* kJsonParser = "LITE_default";
// Printing a value recurses.
constexpr int kDeepestJson = 64;
constexpr std::pair<const char*, LiteDeviceType> kDevices[] = {
    {"CPU", LITE_CPU}, {"CUDA", LITE_CUDA}, {"ATLAS", LITE_ATLAS}, {"NPU", LITE_NPU}};

[[noreturn]] void Invalid(const std::string& message) { Fail(message, TIERCEL_INVALID_MODEL); }

// Leaves `target` alone if the key is missing.
template <class T>
void Read(const Json& object, const std::string& key, T& target) {
  const auto found = object.find(key);
  if (found == object.end()) return;
  if constexpr (std::is_same_v<T, int> || std::is_same_v<T, size_t>) {
    if (!found->is_number_unsigned() || found->get<uint64_t>() > INT_MAX) {
      Invalid("expected a count for " + Quoted(key) + ", found " + found->dump());
    }
  }
  found->get_to(target);
}

void ReadDevice(const Json& device, Settings& settings) {
  const std::string type = device.value("type", "CPU");
  const auto* known = std::ranges::find_if(kDevices, [&](auto each) { return type == each.first; });
  if (known == std::end(kDevices)) Invalid("expected a device, found " + Quoted(type));
  settings.device = known->second;
  Read(device, "device_id", settings.device_id);
  Read(device, "number_threads", settings.threads);
  Read(device, "enable_inplace_model", settings.is_inplace);
  Read(device, "use_tensorrt", settings.uses_tensorrt);
}

void ReadIo(const Json& entry, std::vector<IoSettings>& list) {
  const auto name = entry.at("name").get<std::string>();
  const auto found = std::ranges::find(list, name, &IoSettings::name);
  IoSettings& io = found != list.end() ? *found : list.emplace_back(name);
  Read(entry, "is_host", io.is_host);
  if (entry.contains("io_type")) {
    io.type = entry["io_type"] == "shape" ? LITE_IO_SHAPE : LITE_IO_VALUE;
  }
  if (entry.contains("dtype")) io.layout.data_type = TypeNamed(entry["dtype"].get<std::string>());
  if (!entry.contains("shape")) return;
  for (io.layout.ndim = 0; io.layout.ndim < LAYOUT_MAX_DIM; ++io.layout.ndim) {
    const std::string key = "dim" + std::to_string(io.layout.ndim);
    if (!entry["shape"].contains(key)) break;
    Read(entry["shape"], key, io.layout.shapes[io.layout.ndim]);
  }
}

// "options" holds only hints, and is left alone.
void ReadJson(ByteSpan text, const std::string& model, Settings& settings) {
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > kDeepestJson) Invalid("the JSON is nested too deeply");
    return true;
  };
  // The stream ciphers pad with zeros.
  const Json root = Json::parse(text.begin(), std::ranges::find(text, 0), limit_depth);
  if (!root.value("valid", false)) return;
  if (const std::string name = root.value("name", ""); name != model) {
    Invalid("expected those of the model " + Quoted(model) + ", found " + Quoted(name));
  }
  Read(root, "has_compression", settings.has_compression);
  if (root.contains("device")) ReadDevice(root["device"], settings);
  const Json io = root.value("IO", Json::object());
  for (const Json& entry : io.value("inputs", Json())) ReadIo(entry, settings.inputs);
  for (const Json& entry : io.value("outputs", Json())) ReadIo(entry, settings.outputs);
  if (root.contains("extra_info")) settings.extra_info = root["extra_info"].dump();
}

void CallParser(LiteParseInfoFunc parse, ByteSpan text, const std::string& model,
                Settings& settings) {
  LiteConfig config = settings.ToC();
  std::vector<LiteIO> inputs = ToC(settings.inputs);
  std::vector<LiteIO> outputs = ToC(settings.outputs);
  LiteNetworkIO io = {inputs.data(), outputs.data(), inputs.size(), outputs.size()};
  int device_id = settings.device_id;
  int is_inplace = settings.is_inplace ? 1 : 0;
  int uses_tensorrt = 0;
  parse(text.data(), text.size(), model.c_str(), &config, &io, &device_id, &settings.threads,
        &is_inplace, &uses_tensorrt);
  if (device_id != settings.device_id) config.device_id = device_id;
  settings.Take(config);
  settings.Take(io);
  settings.is_inplace = is_inplace != 0;
  settings.uses_tensorrt = uses_tensorrt != 0;
}

struct Parsers {
  static Parsers& Get() {
    static auto& parsers = *new Parsers;
    return parsers;
  }

  LiteParseInfoFunc At(const std::string& name) {
    const std::lock_guard lock(mutex);
    const auto found = by_name.find(name);
    if (found == by_name.end()) {
      Fail("no parser is named " + Quoted(name) + ": call LITE_register_parse_info_func first");
    }
    return found->second;
  }

  std::mutex mutex;
  std::map<std::string, LiteParseInfoFunc> by_name;
};

}  // namespace

void RegisterParser(const std::string& name, LiteParseInfoFunc parse) {
  Parsers& parsers = Parsers::Get();
  const std::lock_guard lock(parsers.mutex);
  if (name == kJsonParser || !parsers.by_name.emplace(name, NotNull(parse)).second) {
    Fail("the parser " + Quoted(name) + " exists");
  }
}

void Parse(const std::string& parser, ByteSpan text, const std::string& model, Settings& settings) {
  if (parser != kJsonParser) return CallParser(Parsers::Get().At(parser), text, model, settings);
  try {
    ReadJson(text, model, settings);
  } catch (const Json::exception& error) {
    Invalid(error.what());
  }
}

}  // namespace tiercel::megengine_lite
