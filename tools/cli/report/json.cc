#include <cstdio>
#include <nlohmann/json.hpp>

#include "tools/cli/report/reports.h"

namespace tiercel::cli {
namespace {

using Json = nlohmann::ordered_json;

void Print(const Json& json) {
  // File and node names need not be UTF-8.
  std::puts(json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace).c_str());
}

template <typename Item>
Json ToJson(const std::vector<Item>& items);

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json ToJson(const InputSummary& input) {
  return {{"name", input.name},
          {"file", TextOrNull(input.file)},
          {"type", input.type.Name()},
          {"shape", input.shape},
          {"applied", input.steps}};
}

Json ToJson(const OutputCheck& check) {
  return {{"case", check.test_case},
          {"output", check.output},
          {"error", check.error},
          {"tolerance", check.tolerance},
          {"passed", check.passed()}};
}

Json ToJson(const RankedClass& ranked) {
  return {{"class", ranked.index},
          {"label", TextOrNull(ranked.label)},
          {"score", ranked.score},
          {"probability", ranked.probability}};
}

Json ToJson(const OutputSummary& output) {
  Json json = {{"name", output.name},   {"type", output.type.Name()},
               {"shape", output.shape}, {"first_values", output.first_values},
               {"min", output.min},     {"max", output.max},
               {"mean", output.mean}};
  if (!output.top.empty()) {
    json["softmax_applied"] = output.softmax_applied;
    json["top"] = ToJson(output.top);
  }
  return json;
}

Json ToJson(const RunReport& run) {
  return {{"inputs", ToJson(run.inputs)}, {"outputs", ToJson(run.outputs)}};
}

Json ToJson(const StepReport& step) {
  return {{"name", step.name},      {"op", step.op},     {"kernel", step.kernel},
          {"device", step.device},  {"type", step.type}, {"shape", step.shape},
          {"ms", step.milliseconds}};
}

template <typename Item>
Json ToJson(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(ToJson(item));
  return list;
}

}  // namespace

void PrintJson(const ConvertReport& report) {
  Print({{"source", report.source},
         {"target", report.target},
         {"bytes", report.bytes},
         {"convert_ms", report.milliseconds}});
}

void PrintJson(const std::vector<RunReport>& runs, const std::vector<std::string>& written_files) {
  Print({{"runs", ToJson(runs)}, {"written", written_files}});
}

void PrintJson(const TestCasesReport& report) {
  Print({{"cases", report.cases}, {"checks", ToJson(report.checks)}});
}

void PrintJson(const BenchReport& report) {
  Json json = {{"model", report.model},
               {"device", report.device},
               {"precision", report.precision},
               {"threads", report.threads > 0 ? Json(report.threads) : Json()},
               {"inputs", ToJson(report.inputs)},
               {"load_ms", report.load_ms},
               {"first_run_ms", report.first_run_ms},
               {"runs", report.runs},
               {"median_ms", report.median_ms},
               {"mean_ms", report.mean_ms},
               {"min_ms", report.min_ms},
               {"p90_ms", report.p90_ms},
               {"max_ms", report.max_ms},
               {"arena_bytes", report.arena_bytes}};
  if (report.device_median_ms) json["device_median_ms"] = *report.device_median_ms;
  if (report.steps) json["steps"] = ToJson(*report.steps);
  Print(json);
}

}  // namespace tiercel::cli
