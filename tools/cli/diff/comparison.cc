#include "tools/cli/diff/comparison.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <span>

#include "tools/cli/io/terminal.h"
#include "tools/cli/model.h"

namespace tiercel::cli {
namespace {

constexpr ElementType kByte = {ElementType::kUnsigned, 1};

// Strings, and the numbers that NumPy lacks, are compared as bytes.
void Flatten(const Tensor& tensor, Arrays& arrays) {
  if (!tensor) return;
  if (tensor.kind() != TIERCEL_TENSOR) {
    for (const Tensor& item : tensor.items()) Flatten(item, arrays);
    return;
  }
  if (tensor.type() == TIERCEL_STRING) {
    for (const std::string text : std::span(tensor.data<const char*>(), tensor.element_count()))
      arrays.push_back({kByte, {std::ssize(text)}, text});
    return;
  }
  Array& array = arrays.emplace_back(FindElementType(tensor.type()).value_or(kByte), tensor.shape(),
                                     std::string(tensor.byte_count(), '\0'));
  tensor.Read(array.bytes.data(), array.bytes.size());
}

Arrays Flatten(const std::vector<Tensor>& tensors) {
  Arrays arrays;
  for (const Tensor& tensor : tensors) Flatten(tensor, arrays);
  return arrays;
}

// A group's kernel may also write an earlier member's output, after that of the last.
Arrays OutputsOfLastNode(const StepInfo& step, const std::vector<Tensor>& outputs) {
  return Flatten(step.node_count > 1 ? std::vector{outputs[0]} : outputs);
}

bool ExceedsFloat16(const Arrays& arrays) {
  const auto exceeds = [](double x) { return std::abs(x) > 65504 && std::isfinite(x); };
  return std::ranges::any_of(arrays, [&](const Array& array) {
    return array.type.IsFloat() && std::ranges::any_of(ToDoubles(array), exceeds);
  });
}

// Tells the times that a node runs apart.
class Turns {
 public:
  Recording::key_type Next(const StepInfo& step) {
    const uint32_t node = step.first_node + step.node_count - 1;
    return {node, counts_[node]++};
  }

 private:
  std::map<uint32_t, size_t> counts_;
};

}  // namespace

double RelativeError(const Arrays& a, const Arrays& b) {
  if (!std::ranges::equal(a, b, {}, &Array::shape, &Array::shape)) return INFINITY;
  double difference = 0;
  double size = 0;
  for (size_t k = 0; k < a.size(); ++k) {
    const std::vector<double> x = ToDoubles(a[k]);
    const std::vector<double> y = ToDoubles(b[k]);
    for (size_t i = 0; i < x.size(); ++i) {
      if (std::isfinite(x[i]) && std::isfinite(y[i])) {
        difference += (x[i] - y[i]) * (x[i] - y[i]);
        size += y[i] * y[i];
      } else if (x[i] != y[i] && !(std::isnan(x[i]) && std::isnan(y[i]))) {
        return INFINITY;
      }
    }
  }
  // Against zeros there is only the absolute error.
  return difference == 0 || std::isinf(difference) || size == 0 ? std::sqrt(difference)
                                                                : std::sqrt(difference / size);
}

double Outcome::ErrorAgainst(const Outcome& other) const {
  double largest = 0;
  for (size_t i = 0; i < outputs.size(); ++i)
    largest = std::max(largest, RelativeError(outputs[i], other.outputs.at(i)));
  return largest;
}

Outcome DiffRunner::Run(const TierFile& file, const ModelOptions& options) const {
  const Model model = file.Load(options);
  Session session(model);
  NamedTensors outputs;
  RunOnFeeds(session, feeds_, ToTensors(model, feeds_), outputs);
  Outcome outcome = {{}, session.steps()};
  for (const NamedTensor& output : outputs) outcome.outputs.push_back(Flatten({output.tensor}));
  return outcome;
}

Outcome DiffRunner::Observe(const TierFile& file, ModelOptions options,
                            const StepObserver& observe) const {
  std::exception_ptr failure;
  options.observe = [&](const StepInfo& step, const auto& inputs, const auto& outputs) {
    try {
      if (!failure && step.node_count != 0) observe(step, inputs, outputs);
    } catch (...) {
      failure = std::current_exception();
    }
  };
  Outcome outcome = Run(file, options);
  if (failure) std::rethrow_exception(failure);
  return outcome;
}

Outcome DiffRunner::Record(const TierFile& file, ModelOptions options, const char* title,
                           Recording* recording) const {
  Progress progress(title);
  const size_t nodes = file.Outline().nodes.size();
  Turns turns;
  return Observe(
      file, std::move(options), [&](const StepInfo& step, const auto& inputs, const auto& outputs) {
        progress(step.first_node, nodes);
        if (recording == nullptr || step.is_auxiliary) return;
        NodeResult& result = (*recording)[turns.Next(step)];
        result.outputs = OutputsOfLastNode(step, outputs);
        result.exceeds_float16 = ExceedsFloat16(result.outputs) || ExceedsFloat16(Flatten(inputs));
      });
}

std::vector<StepError> DiffRunner::Compare(const TierFile& file, ModelOptions options,
                                           const Recording& recording) const {
  Progress progress("Comparing steps");
  std::vector<StepError> errors;
  std::vector<std::string> kernels;
  Turns turns;
  Observe(file, std::move(options), [&](const StepInfo& step, const auto&, const auto& outputs) {
    progress(errors.size(), recording.size());
    std::erase(kernels, step.kernel);
    kernels.insert(kernels.begin(), step.kernel);
    const auto expected = step.is_auxiliary ? recording.end() : recording.find(turns.Next(step));
    if (expected == recording.end()) return;
    const double error = RelativeError(OutputsOfLastNode(step, outputs), expected->second.outputs);
    errors.push_back({step, error, std::isinf(error) && expected->second.exceeds_float16,
                      std::exchange(kernels, {})});
  });
  return errors;
}

}  // namespace tiercel::cli
