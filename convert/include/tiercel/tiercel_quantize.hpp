// Tiercel's quantizer for C++17 and later. See tiercel_quantize.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tiercel/tensor.hpp"
#include "tiercel/tiercel_quantize.h"

namespace tiercel {
inline namespace v1 {

// Empty and zero mean the default.
struct QuantizeOptions {
  std::string method = {};
  std::vector<std::string> float_nodes = {};
  std::string precision = {};
  bool freeze_defaults = false;
  int32_t block_size = 0;
  int32_t threads = 0;
  double max_error = 0;
  bool allow_newer_opsets = false;
};

class Quantizer {
 public:
  explicit Quantizer(const std::string& source_path, const QuantizeOptions& options = {}) {
    std::vector<const char*> nodes;
    for (const std::string& node : options.float_nodes) nodes.push_back(node.c_str());
    tiercel_quantize_options c_options = {};
    c_options.struct_size = sizeof(c_options);
    c_options.method = options.method.c_str();
    c_options.float_nodes = nodes.data();
    c_options.float_node_count = nodes.size();
    c_options.precision = options.precision.c_str();
    c_options.freeze_defaults = options.freeze_defaults;
    c_options.block_size = options.block_size;
    c_options.threads = options.threads;
    c_options.max_error = options.max_error;
    c_options.allow_newer_opsets = options.allow_newer_opsets;
    tiercel_quantizer* quantizer = nullptr;
    ThrowIfError(tiercel_quantizer_create(source_path.c_str(), &c_options, &quantizer));
    handle_.reset(quantizer);
  }

  tiercel_quantizer* get() const { return handle_.get(); }

  void Calibrate(const NamedTensors& sample) { Feed(tiercel_quantizer_calibrate, sample); }

  void AddTestSample(const NamedTensors& sample) {
    Feed(tiercel_quantizer_add_test_sample, sample);
  }

  // What `report` throws ends the work, and is thrown on.
  void Finish(const std::function<void(size_t done, size_t total)>& report = {}) {
    std::exception_ptr failure;
    auto guarded = [&](size_t done, size_t total) {
      try {
        if (report) report(done, total);
      } catch (...) {
        failure = std::current_exception();
      }
      return failure ? 1 : 0;
    };
    const auto forward = [](void* context, size_t done, size_t total) {
      return (*static_cast<decltype(guarded)*>(context))(done, total);
    };
    tiercel_error* error = tiercel_quantizer_finish(get(), forward, &guarded);
    if (!failure) return ThrowIfError(error);
    tiercel_error_free(error);
    std::rethrow_exception(failure);
  }

  void Compare(const NamedTensors& sample) { Feed(tiercel_quantizer_compare, sample); }

  void Write(const std::string& target_path) {
    ThrowIfError(tiercel_quantizer_write(get(), target_path.c_str()));
  }

  // Zeros before finishing.
  tiercel_quantized_summary summary() const {
    const tiercel_quantized_summary* found = tiercel_quantizer_summary(get());
    return found != nullptr ? *found : tiercel_quantized_summary{};
  }
  // Their strings live as long as the Quantizer.
  std::vector<tiercel_quantized_step> steps() const { return List(tiercel_quantizer_step); }
  std::vector<tiercel_quantized_output> outputs() const { return List(tiercel_quantizer_output); }

 private:
  struct Free {
    void operator()(tiercel_quantizer* quantizer) const { tiercel_quantizer_free(quantizer); }
  };

  template <typename Function>
  void Feed(Function take, const NamedTensors& sample) {
    std::vector<const char*> names;
    std::vector<const tiercel_tensor*> tensors;
    for (const NamedTensor& input : sample) {
      names.push_back(input.name.c_str());
      tensors.push_back(input.tensor.get());
    }
    ThrowIfError(take(get(), names.data(), tensors.data(), sample.size()));
  }

  template <typename Item>
  std::vector<Item> List(const Item* (*item_at)(const tiercel_quantizer*, size_t)) const {
    std::vector<Item> items;
    while (const Item* item = item_at(get(), items.size())) items.push_back(*item);
    return items;
  }

  std::unique_ptr<tiercel_quantizer, Free> handle_;
};

}  // namespace v1
}  // namespace tiercel
