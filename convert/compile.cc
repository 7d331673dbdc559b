#include "convert/compile.h"

#include <algorithm>

#include "convert/padding.h"
#include "graph/optimizer.h"
#include "lite/c_error.h"
#include "serialization/lowering/blocker_collector.h"

namespace tiercel {
namespace {

using Names = std::vector<std::string>;

Result<Names> ReadNames(const char* const* names, size_t count, const char* option) {
  if (count != 0) TIERCEL_TRY(RequireArgument(names, option));
  for (size_t i = 0; i < count; ++i) TIERCEL_TRY(RequireArgument(names[i], option));
  return Names(names, names + count);
}

std::vector<const char*> Pointers(const Names& names) {
  std::vector<const char*> pointers;
  for (const std::string& name : names) pointers.push_back(name.c_str());
  return pointers;
}

Result<graph::OptimizeOptions> ReadOptimizeOptions(const tiercel_convert_options& given) {
  graph::OptimizeOptions options;
  options.optimize = given.skip_optimization == 0;
  if (given.skip_padding != 0 && !options.optimize)
    return Error(StatusCode::kInvalidArgument, "skip_padding needs the optimizer");
  TIERCEL_ASSIGN(options.keep_fp32,
                 ReadNames(given.fp32_nodes, given.fp32_node_count, "fp32_nodes"));
  TIERCEL_ASSIGN(
      options.disabled_rules,
      ReadNames(given.disabled_rewrites, given.disabled_rewrite_count, "disabled_rewrites"));
  if (given.rewrite_limit != 0)
    options.step_limit = static_cast<int64_t>(std::min<uint64_t>(given.rewrite_limit, INT64_MAX));
  return options;
}

// Fails with the first.
Status ReportBlockers(const lowering::BlockerCollector& collector,
                      const tiercel_convert_options& options) {
  if (collector.blockers().empty()) return {};
  for (const lowering::Blocker& found : collector.blockers()) {
    const std::vector<const char*> inputs = Pointers(found.inputs);
    const tiercel_blocker blocker = {.code = static_cast<tiercel_code>(found.failure.code),
                                     .node = found.node.c_str(),
                                     .op = found.op.c_str(),
                                     .version = found.version,
                                     .inputs = inputs.data(),
                                     .input_count = inputs.size(),
                                     .reason = found.failure.message.c_str(),
                                     .is_certain = found.certain};
    options.on_blocker(options.context, &blocker);
  }
  const lowering::Blocker& first = collector.blockers().front();
  Status failure = Error(first.failure.code, "%s", first.failure.message.c_str());
  if (first.op.empty()) return failure;
  return std::move(failure).In("node '%s' (%s)", first.node.c_str(), first.op.c_str());
}

}  // namespace

Result<format::FileImage> Compile(const char* source, const tiercel_convert_options* given,
                                  Importer import) {
  TIERCEL_ASSIGN(const tiercel_convert_options options, ReadOptions(given));
  TIERCEL_ASSIGN(const Precision precision, ParsePrecision(options.precision, Precision::kFp32));
  TIERCEL_ASSIGN(graph::OptimizeOptions optimizing, ReadOptimizeOptions(options));
  TIERCEL_ASSIGN(const Names custom, ReadNames(options.custom_operators,
                                               options.custom_operator_count, "custom_operators"));
  Result<format::FileImage> image = [&]() -> Result<format::FileImage> {
    lowering::BlockerCollector collector;
    Result<graph::Graph> graph =
        import({.custom_operators = {custom.begin(), custom.end()},
                .freeze_defaults = options.freeze_defaults != 0,
                .allow_newer_opsets = options.allow_newer_opsets != 0,
                .trust_dimension_names = options.skip_padding != 0,
                .collector = options.on_blocker != nullptr ? &collector : nullptr});
    TIERCEL_TRY(ReportBlockers(collector, options));
    if (!graph.ok()) return std::move(graph).status();
    if (options.skip_padding != 0) TIERCEL_TRY(SkipPadding(*graph, optimizing.disabled_rules));
    std::vector<std::string_view> rewrites;
    if (options.on_rewrite != nullptr) optimizing.trace = &rewrites;
    TIERCEL_TRY(graph::Optimize(*graph, optimizing));
    for (const std::string_view name : rewrites)
      options.on_rewrite(options.context, std::string(name).c_str());
    return format::FileImage::Encode(*graph, precision);
  }();
  if (!image.ok()) return std::move(image).status().In("%s", source);
  return image;
}

}  // namespace tiercel
