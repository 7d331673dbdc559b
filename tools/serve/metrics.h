#pragma once

#include <prometheus/counter.h>
#include <prometheus/family.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "tools/serve/response.h"
#include "tools/serve/served_model.h"

namespace tiercel::serve {

// What /metrics shows. Any thread may call any method.
class Metrics {
 public:
  Metrics();

  // `model` is the name of a served model, or empty.
  void CountRequest(const std::string& model, int status, double seconds);

  using States = std::vector<std::pair<std::string, ServedModel::State>>;
  // In Prometheus's text format.
  Response Report(const States& models, size_t connections, size_t buffered_bytes) const;

 private:
  prometheus::Registry registry_;
  prometheus::Family<prometheus::Counter>& requests_;
  prometheus::Family<prometheus::Histogram>& durations_;
};

}  // namespace tiercel::serve
