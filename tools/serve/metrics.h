#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>

#include "tools/serve/response.h"
#include "tools/serve/served_model.h"

namespace tiercel::serve {

// What /metrics shows. Any thread may call any method.
class Metrics {
 public:
  // `model` is the name of a served model, or empty.
  void CountRequest(const std::string& model, int status, double seconds);

  // In Prometheus's text format.
  Response Report(std::span<const std::unique_ptr<ServedModel>> models, size_t connections,
                  size_t buffered_bytes) const;

 private:
  static constexpr std::array kBounds = {1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05,
                                         0.1,  0.25,   0.5,  1.0,  2.5,    5.0,  10.0, 30.0,  60.0};

  struct Requests {
    std::map<int, uint64_t> by_status;
    std::array<uint64_t, kBounds.size() + 1> by_duration = {};
    double seconds = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string, Requests> requests_;
};

}  // namespace tiercel::serve
