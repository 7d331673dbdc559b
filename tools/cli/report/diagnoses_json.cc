#include <cmath>

#include "tools/cli/report/diagnoses.h"
#include "tools/cli/report/json.h"
#include "tools/cli/report/page.h"

namespace tiercel::cli {
namespace {

// JSON has no infinity.
Json ErrorToJson(std::optional<double> error) {
  if (!error) return nullptr;
  return std::isinf(*error) ? Json("inf") : Json(*error);
}

Json ToJson(const format::Outline& graph) {
  Json nodes = Json::array();
  for (const format::NodeOutline& node : graph.nodes) {
    nodes.push_back({{"op", node.op},
                     {"formula", node.formula},
                     {"sources", node.sources},
                     {"producers", node.producers},
                     {"inputs", node.inputs},
                     {"outputs", node.outputs},
                     {"weights", node.weights},
                     {"inside", node.parent < 0 ? Json() : Json(node.parent)},
                     {"keep_fp32", node.keep_fp32}});
  }
  Json weights = Json::array();
  for (const format::WeightOutline& weight : graph.weights)
    weights.push_back({{"type", weight.type}, {"shape", weight.shape}, {"bytes", weight.bytes}});
  return {{"nodes", std::move(nodes)}, {"weights", std::move(weights)}};
}

Json ToJson(const Departure& departure) {
  constexpr const char* kCauses[] = {"unknown", "rewrite", "kernel", "overflow", "rounding"};
  Json step;
  if (departure.step) {
    step = cli::ToJson(*departure.step);
    step["index"] = departure.index;
    step["error"] = ErrorToJson(departure.step_error);
  }
  return {{"cause", kCauses[static_cast<int>(departure.cause)]},
          {"culprit", TextOrNull(departure.culprit)},
          {"rewritten_nodes", departure.rewritten_nodes},
          {"step", std::move(step)},
          {"error_without", ErrorToJson(departure.error_without)}};
}

}  // namespace

// Outside the unnamed namespace, where the ToJson of a list finds them.
static Json ToJson(const BlockerReport& blocker) {
  return {{"node", TextOrNull(blocker.node)},
          {"op", TextOrNull(blocker.op)},
          {"version", blocker.op.empty() ? Json() : Json(blocker.version)},
          {"inputs", blocker.inputs},
          {"reason", blocker.reason}};
}

static Json ToJson(const OutputError& output) {
  return {{"name", output.name}, {"error", ErrorToJson(output.error)}};
}

static Json ToJson(const PortReport& port) {
  Json shape = port.dimensions ? Json::array() : Json();
  for (const auto& [size, name] : port.dimensions.value_or(std::vector<Dimension>()))
    shape.push_back(size != Dimension::kFree ? Json(size) : TextOrNull(name));
  return {{"name", port.name},
          {"type", port.type},
          {"shape", std::move(shape)},
          {"optional", port.is_optional}};
}

static Json ToJson(const InspectReport& report) {
  Json json = {{"model", report.model},
               {"device", report.device},
               {"precision", report.precision},
               {"inputs", ToJson(report.inputs)},
               {"outputs", ToJson(report.outputs)},
               {"metadata", report.metadata},
               {"graph", ToJson(report.graph)},
               {"planned_for", ToJson(report.fed)},
               {"unplanned", TextOrNull(report.unplanned)},
               {"steps", ToJson(report.steps)},
               {"arena_bytes", report.arena_bytes},
               {"arena_blocks", report.blocks}};
  if (report.roofline) {
    json["roofline"] = {{"operations_per_second", report.roofline->operations},
                        {"bytes_per_second", report.roofline->bytes}};
  }
  if (report.imported) json["imported_graph"] = ToJson(*report.imported);
  return json;
}

void PrintJson(const CheckReport& report) {
  WriteJson({{"model", report.model},
             {"device", report.device},
             {"precision", TextOrNull(report.precision)},
             {"blockers", ToJson(report.blockers)},
             {"doubts", ToJson(report.doubts)},
             {"weights_verified", report.weights_verified},
             {"planned_for", ToJson(report.inputs)},
             {"unplanned", TextOrNull(report.unplanned)},
             {"step_count", report.step_count},
             {"warnings", ToJson(report.slow_steps)}});
}

void PrintJson(const DiffReport& report) {
  WriteJson({{"model", report.model},
             {"device", report.device},
             {"precision", report.precision},
             {"against", report.against},
             {"inputs", ToJson(report.inputs)},
             {"tolerance", report.tolerance},
             {"outputs", ToJson(report.outputs)},
             {"departure", report.departure ? ToJson(*report.departure) : Json()}});
}

void PrintJson(const InspectReport& report) { WriteJson(ToJson(report)); }

std::string PageText(const InspectReport& report) { return FillPage(JsonText(ToJson(report), -1)); }

}  // namespace tiercel::cli
