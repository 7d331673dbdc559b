// What the reports' JSON forms share.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tools/cli/report/reports.h"

namespace tiercel::cli {

using Json = nlohmann::ordered_json;

// Printable ASCII only, whatever bytes the names hold. A negative indent gives one line.
std::string JsonText(const Json& json, int indent);
void WriteJson(const Json& json);

Json TextOrNull(const std::string& text);
Json ToJson(const InputSummary& input);
Json ToJson(const StepReport& step);

template <typename Item>
Json ToJson(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(ToJson(item));
  return list;
}

}  // namespace tiercel::cli
