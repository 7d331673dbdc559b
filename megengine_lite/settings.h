#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "lite-c/network_c.h"

namespace tiercel::megengine_lite {

// A LiteIO that owns its name.
struct IoSettings {
  // Refers to this.
  LiteIO ToC() const { return {name.c_str(), is_host ? 1 : 0, type, layout}; }

  std::string name;
  bool is_host = true;
  LiteIOType type = LITE_IO_VALUE;
  LiteLayout layout = {};
};

// All that a caller or a package decides before a network is loaded.
struct Settings {
  void Take(const LiteConfig& config);
  // `io` may refer to these settings.
  void Take(const LiteNetworkIO& io);
  // Refers to this.
  LiteConfig ToC() const;
  // Throws for what cannot be honoured.
  void Check() const;
  // As Tiercel spells it.
  std::string DeviceName() const;

  LiteDeviceType device = LITE_CPU;
  int device_id = 0;
  int stream_id = 0;
  size_t threads = 1;
  bool is_inplace = false;
  bool has_compression = false;
  bool uses_tensorrt = false;
  bool keeps_own_config = false;  // Against a package's.
  LiteOptions options = default_option;
  LiteAllocate allocate = nullptr;
  LiteFree free = nullptr;
  std::string bare_cipher;
  std::string discrete_input;
  std::string extra_info;
  std::vector<IoSettings> inputs;
  std::vector<IoSettings> outputs;
};

// Refers to the list.
std::vector<LiteIO> ToC(const std::vector<IoSettings>& list);

}  // namespace tiercel::megengine_lite
