// What `quantize` reports.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tiercel/tiercel_quantize.h"

namespace tiercel::cli {

struct QuantizeReport {
  std::string source;
  std::string target;
  std::string method;
  uintmax_t bytes = 0;
  double milliseconds = 0;
  tiercel_quantized_summary summary = {};
  std::vector<std::string> skipped = {};
  std::vector<tiercel_quantized_step> steps = {};
  std::vector<tiercel_quantized_output> outputs = {};
};

void PrintText(const QuantizeReport& report);
void PrintJson(const QuantizeReport& report);

}  // namespace tiercel::cli
