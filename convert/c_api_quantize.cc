#include <cmath>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "convert/model_files.h"
#include "convert/quantize/quantizer.h"
#include "convert/source.h"
#include "lite/c_error.h"
#include "serialization/format/atomic_file.h"
#include "serialization/lowering/failure.h"
#include "serialization/lowering/watched_files.h"
#include "tiercel/tiercel_quantize.h"

struct tiercel_quantizer {
  std::string source;
  tiercel::quantize::Quantizer quantizer;
  // The quantizer may replace its result, and the caller keeps pointers to the names.
  std::set<std::string> names = {};
  std::optional<tiercel_quantized_summary> summary = {};
  std::vector<tiercel_quantized_step> steps = {};
  std::vector<tiercel_quantized_output> outputs = {};
};

namespace tiercel::quantize {
namespace {

// The block's codes are buffered whole, and nothing is gained by a longer one.
constexpr int kMaxBlockSize = 1 << 16;

constexpr double kInt8MaxError = 0.1;
constexpr double kInt4MaxError = 0.3;

Result<Method> ParseMethod(std::string_view name) {
  if (name.empty() || name == "static-int8") return Method::kStaticInt8;
  if (name == "dynamic-int8") return Method::kDynamicInt8;
  if (name == "int4") return Method::kInt4;
  return Error(StatusCode::kInvalidArgument,
               "expected the method static-int8, dynamic-int8 or int4, found '%s'", name.data());
}

Status SetBudget(double given, Options& options) {
  // A 5 is meant as a percentage, and would allow anything.
  if (!(given >= 0 && (given < 1 || std::isinf(given)))) {
    return Error(StatusCode::kInvalidArgument,
                 "expected a maximum error between 0 and 1, such as 0.05, or inf, found %g", given);
  }
  const bool is_int4 = options.method == Method::kInt4;
  options.max_error = given != 0 ? given : is_int4 ? kInt4MaxError : kInt8MaxError;
  options.may_go_unmeasured = is_int4 && given == 0;
  return {};
}

Result<Options> ParseOptions(const tiercel_quantize_options& given) {
  Options options;
  TIERCEL_ASSIGN(options.method, ParseMethod(given.method != nullptr ? given.method : ""));
  TIERCEL_ASSIGN(options.precision, ParsePrecision(given.precision, Precision::kFp32));
  for (size_t i = 0; i < given.float_node_count; ++i) {
    TIERCEL_TRY(RequireArgument(given.float_nodes, "float_nodes"));
    TIERCEL_TRY(RequireArgument(given.float_nodes[i], "float_nodes[i]"));
    options.float_nodes.emplace_back(given.float_nodes[i]);
  }
  options.threads = given.threads;
  TIERCEL_TRY(SetBudget(given.max_error, options));
  if (given.block_size == 0) return options;
  options.block_size = given.block_size;
  if (options.method != Method::kInt4)
    return Error(StatusCode::kInvalidArgument, "only the method int4 takes a block size");
  if (given.block_size > 0 && given.block_size <= kMaxBlockSize && given.block_size % 16 == 0)
    return options;
  return Error(StatusCode::kInvalidArgument,
               "expected a block size that is a multiple of 16, up to %d, found %d", kMaxBlockSize,
               given.block_size);
}

template <class Action>
Status Caught(const Action& action) {
  try {
    action();
    return {};
  } catch (const lowering::Failure& failure) {
    return Error(failure.code, "%s", failure.message.c_str());
  }
}

template <class Action>
tiercel_error* With(const tiercel_quantizer* quantizer, const Action& action) {
  if (quantizer == nullptr) return ToCError(RequireArgument(quantizer, "quantizer"));
  return Guarded(quantizer->source.c_str(), [&] { return Caught(action); });
}

Status Create(const char* path, const tiercel_quantize_options* given, tiercel_quantizer** out) {
  TIERCEL_TRY(RequireArgument(path, "source_path"));
  TIERCEL_TRY(RequireArgument(out, "out"));
  TIERCEL_ASSIGN(const tiercel_quantize_options read, ReadOptions(given));
  TIERCEL_ASSIGN(const Options options, ParseOptions(read));
  // The working folder may change between the calls.
  std::error_code ignored;
  const std::string source = std::filesystem::absolute(path, ignored);
  const auto import = [source, read, files = std::make_shared<lowering::WatchedFiles>()] {
    return ImportFile(source.c_str(), {.custom_operators = {},
                                       .freeze_defaults = read.freeze_defaults != 0,
                                       .allow_newer_opsets = read.allow_newer_opsets != 0,
                                       .files = files.get()});
  };
  return Caught([&] { *out = new tiercel_quantizer{source, {import, options}}; }).In("%s", path);
}

// Everything keeps its address.
void Describe(tiercel_quantizer& handle) {
  const Candidate& result = handle.quantizer.result();
  const auto keep = [&](const std::string& name) {
    return handle.names.insert(name).first->c_str();
  };
  handle.summary = {handle.quantizer.options().max_error, result.first_error,
                    handle.quantizer.calibration_samples(), result.test_samples,
                    result.seen_samples};
  handle.outputs.resize(result.drifts.size());
  for (size_t i = 0; i < result.drifts.size(); ++i) {
    const Drift& drift = result.drifts[i];
    handle.outputs[i] = {keep(drift.name), drift.alike_samples, drift.Relative()};
  }
  handle.steps.resize(result.outcomes.size());
  for (size_t i = 0; i < result.outcomes.size(); ++i) {
    const Outcome& step = result.outcomes[i];
    handle.steps[i] = {keep(step.name),   step.op,           step.type,        step.reason,
                       step.weight_count, step.weight_error, step.input_error, step.output_error};
  }
}

Status Write(tiercel_quantizer& handle, const char* target) {
  TIERCEL_TRY(RequireArgument(target, "target_path"));
  TIERCEL_TRY(format::CheckOutputPath(target, format::kTierFile, ModelFiles(handle.source)));
  handle.quantizer.HoldBudget();
  Describe(handle);
  return handle.quantizer.result().image.WriteAtomically(target);
}

}  // namespace
}  // namespace tiercel::quantize

namespace quantize = tiercel::quantize;

tiercel_error* tiercel_quantizer_create(const char* source_path,
                                        const tiercel_quantize_options* options,
                                        tiercel_quantizer** out) {
  return tiercel::Guarded(source_path, [&] { return quantize::Create(source_path, options, out); });
}

void tiercel_quantizer_free(tiercel_quantizer* quantizer) { delete quantizer; }

tiercel_error* tiercel_quantizer_calibrate(tiercel_quantizer* quantizer,
                                           const char* const* input_names,
                                           const tiercel_tensor* const* inputs,
                                           size_t input_count) {
  return quantize::With(
      quantizer, [&] { quantizer->quantizer.Calibrate({input_names, inputs, input_count}); });
}

tiercel_error* tiercel_quantizer_add_test_sample(tiercel_quantizer* quantizer,
                                                 const char* const* input_names,
                                                 const tiercel_tensor* const* inputs,
                                                 size_t input_count) {
  return quantize::With(
      quantizer, [&] { quantizer->quantizer.AddTestSample({input_names, inputs, input_count}); });
}

tiercel_error* tiercel_quantizer_finish(tiercel_quantizer* quantizer,
                                        int (*report)(void* context, size_t done, size_t total),
                                        void* context) {
  return quantize::With(quantizer, [&] {
    quantizer->quantizer.Finish([&](size_t done, size_t total) {
      return report == nullptr || report(context, done, total) == 0;
    });
    quantize::Describe(*quantizer);
  });
}

tiercel_error* tiercel_quantizer_compare(tiercel_quantizer* quantizer,
                                         const char* const* input_names,
                                         const tiercel_tensor* const* inputs, size_t input_count) {
  return quantize::With(quantizer, [&] {
    quantizer->quantizer.Compare({input_names, inputs, input_count});
    quantize::Describe(*quantizer);
  });
}

tiercel_error* tiercel_quantizer_write(tiercel_quantizer* quantizer, const char* target_path) {
  return quantize::With(quantizer, [&] {
    const tiercel::Status status = quantize::Write(*quantizer, target_path);
    if (!status.ok()) tiercel::lowering::Throw(status);
  });
}

const tiercel_quantized_summary* tiercel_quantizer_summary(const tiercel_quantizer* quantizer) {
  return quantizer != nullptr && quantizer->summary ? &*quantizer->summary : nullptr;
}

const tiercel_quantized_step* tiercel_quantizer_step(const tiercel_quantizer* quantizer,
                                                     size_t index) {
  const bool exists = quantizer != nullptr && index < quantizer->steps.size();
  return exists ? &quantizer->steps[index] : nullptr;
}

const tiercel_quantized_output* tiercel_quantizer_output(const tiercel_quantizer* quantizer,
                                                         size_t index) {
  const bool exists = quantizer != nullptr && index < quantizer->outputs.size();
  return exists ? &quantizer->outputs[index] : nullptr;
}
