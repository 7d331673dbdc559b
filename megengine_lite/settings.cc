#include "megengine_lite/settings.h"

#include <algorithm>
#include <cstdint>

#include "megengine_lite/errors.h"

namespace tiercel::megengine_lite {
namespace {

std::string TextOf(const char* text) { return text != nullptr ? text : ""; }

std::vector<IoSettings> FromC(const LiteIO* list, size_t count) {
  std::vector<IoSettings> settings;
  for (size_t i = 0; i < count; ++i) {
    const LiteIO& io = NotNull(list)[i];
    settings.push_back({NotNull(io.name), io.is_host != 0, io.io_type, io.config_layout});
  }
  return settings;
}

[[noreturn]] void Refuse(const std::string& message) { Fail(message, TIERCEL_UNSUPPORTED); }

}  // namespace

void Settings::Take(const LiteConfig& config) {
  device = config.device_type == LITE_DEVICE_DEFAULT ? LITE_CPU : config.device_type;
  device_id = config.device_id;
  has_compression = config.has_compression != 0;
  options = config.options;
  bare_cipher = TextOf(config.bare_model_cryption_name);
  discrete_input = TextOf(config.discrete_input_name);
}

void Settings::Take(const LiteNetworkIO& io) {
  std::vector<IoSettings> new_inputs = FromC(io.inputs, io.input_size);
  outputs = FromC(io.outputs, io.output_size);
  inputs = std::move(new_inputs);
}

LiteConfig Settings::ToC() const {
  return {has_compression ? 1 : 0, device_id, device, LITE_DEFAULT,
          bare_cipher.c_str(),     options,   0,      discrete_input.c_str()};
}

void Settings::Check() const {
  if (device != LITE_CPU && device != LITE_CUDA) {
    Refuse("expected LITE_CPU or LITE_CUDA, found the device type " + std::to_string(device));
  }
  if (threads > INT32_MAX) Fail("expected fewer threads than " + std::to_string(threads));
  if (has_compression) Refuse("has_compression is not supported: use the model from before that");
  if (uses_tensorrt) Refuse("the settings ask for TensorRT, which Tiercel does not use");
  if (!discrete_input.empty()) {
    Refuse("discrete_input_name is not supported: put the samples in one tensor");
  }
  if (device == LITE_CPU) return;
  if (allocate != nullptr) Refuse("an allocator cannot supply a GPU's memory");
  for (const auto* list : {&inputs, &outputs}) {
    for (const IoSettings& io : *list) {
      if (!io.is_host)
        Refuse("Tiercel keeps Lite's tensors on the host: set is_host for " + Quoted(io.name));
    }
  }
}

std::string Settings::DeviceName() const {
  // To Lite, the number of a CPU only names a queue.
  return device == LITE_CUDA ? "cuda:" + std::to_string(device_id) : "cpu";
}

std::vector<LiteIO> ToC(const std::vector<IoSettings>& list) {
  std::vector<LiteIO> result(list.size());
  std::ranges::transform(list, result.begin(), &IoSettings::ToC);
  return result;
}

}  // namespace tiercel::megengine_lite

const LiteOptions default_option = [] {
  LiteOptions options = {};
  options.var_sanity_check_first_run = 1;
  options.graph_opt_level = 2;
  options.async_exec_level = 1;
  return options;
}();

const LiteIO default_io = {nullptr, 1, LITE_IO_VALUE, {}};

LiteConfig* default_config() {
  thread_local LiteConfig config;
  config = {};
  config.options = default_option;
  return &config;
}

LiteNetworkIO* default_network_io() {
  thread_local LiteNetworkIO io;
  io = {};
  return &io;
}
