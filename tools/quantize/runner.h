#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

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
class Runner {
 public:
  Runner(const format::FileImage& image, int threads);

  // Refuses a sample with a NaN or an infinity.
  std::vector<OwnedTensor> Run(const Sample& sample, const std::vector<std::string>& outputs);

 private:
  std::unique_ptr<tiercel_model, decltype(&tiercel_model_free)> model_;
  std::unique_ptr<tiercel_session, decltype(&tiercel_session_free)> session_;
};

std::span<const int64_t> ShapeOf(const tiercel_tensor* tensor);

}  // namespace tiercel::quantize
