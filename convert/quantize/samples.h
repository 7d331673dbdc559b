#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "convert/quantize/sample_runner.h"

namespace tiercel::quantize {

// A copy of a sample that a run has accepted, with the source model's outputs for it.
class KeptSample {
 public:
  KeptSample(const Sample& sample, std::vector<OwnedTensor> exact);

  // Two samples, with no outputs, if every input has the same first dimension of 2 or more.
  std::optional<std::pair<KeptSample, KeptSample>> Halves() const;

  Sample inputs() const;
  const std::vector<OwnedTensor>& exact() const { return exact_; }
  size_t bytes() const { return bytes_; }

  // For a model with random operators, the series that gave `exact`.
  std::optional<uint64_t> random_series;

 private:
  struct Rows {
    int64_t first;
    int64_t count;
  };

  KeptSample(const Sample& sample, std::optional<Rows> rows);
  const tiercel_tensor* Copy(const tiercel_tensor* tensor, std::optional<Rows> rows);
  const char* Copy(const char* text);

  std::list<std::string> texts_;  // They never move.
  std::vector<OwnedTensor> owned_;
  std::vector<const char*> names_;
  std::vector<const tiercel_tensor*> tensors_;
  std::vector<OwnedTensor> exact_;
  size_t bytes_ = 0;
};

// An even spread of the samples that it is offered, in bounded memory. Folders are often sorted by
// class, so the first few would not do.
class SampleStore {
 public:
  // At first it wants one in every `stride`.
  SampleStore(size_t stride, size_t most_samples) : stride_(stride), most_samples_(most_samples) {}

  bool WantsNext() const { return offered_ % stride_ == 0; }
  void SkipNext() { ++offered_; }
  // When it is full, it gives every other sample back, and from then on wants half as many.
  std::vector<KeptSample> AddNext(KeptSample sample);

  const std::vector<KeptSample>& samples() const { return samples_; }

 private:
  size_t stride_;
  size_t most_samples_;
  size_t offered_ = 0;
  std::vector<KeptSample> samples_;
};

}  // namespace tiercel::quantize
