#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "dnn/core/function_ref.h"
#include "serialization/format/writer.h"
#include "tiercel/tiercel.h"

namespace tiercel::quantize {

// The inputs of one run, as tiercel_session_run takes them.
struct Sample {
  const char* const* names;
  const tiercel_tensor* const* tensors;
  size_t count;
};

using OwnedTensor = std::unique_ptr<tiercel_tensor, decltype(&tiercel_tensor_free)>;

// A model on the CPU, in fp32.
class SampleRunner {
 public:
  SampleRunner(const format::FileImage& image, int threads);

  // Refuses a sample with a NaN or an infinity. With a `random_series`, seeded operators give that
  // series' first draws, whatever ran before.
  std::vector<OwnedTensor> Run(const Sample& sample, const std::vector<std::string>& outputs,
                               std::optional<uint64_t> random_series = std::nullopt);
  // One for each input that must be given, with its name. `draw` picks among several.
  std::vector<std::pair<const char*, OwnedTensor>> SyntheticInputs(unsigned draw) const;

 private:
  using Session = std::unique_ptr<tiercel_session, decltype(&tiercel_session_free)>;

  Session Start(uint64_t random_series) const;

  std::unique_ptr<tiercel_model, decltype(&tiercel_model_free)> model_;
  Session session_;
};

// Throws the error, if there is one.
void Check(tiercel_error* error);

std::span<const int64_t> ShapeOf(const tiercel_tensor* tensor);

// Goes through a strided tensor's elements in row-major order.
void ForEachOffset(std::span<const int64_t> shape, const int64_t* strides,
                   FunctionRef<void(int64_t offset, const Dims& position)> visit);

}  // namespace tiercel::quantize
