#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "graph/ir/builder.h"
#include "tiercel/tiercel.hpp"

// Builds small graphs by hand, with no optimizer, and runs them through the file format.

namespace tiercel::test {

using Floats = std::vector<float>;
using Integers = std::vector<int64_t>;
using Names = std::vector<std::string>;
using graph::Builder;
using graph::Value;
using graph::Values;

template <class T>
T Must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().message());
  return *std::move(result);
}

struct TestGraph {
  // A negative size is a dimension named after the input and the axis, such as "x0".
  Value* Input(const std::string& name, const Integers& shape, DType type = DType::kFloat32);
  Value* Weights(const Dims& shape, Floats values);
  Value* Add(const Op& op, const Values& inputs) { return Must(builder.Add(op, inputs)); }
  Value* Apply(Opcode opcode, const Values& inputs) { return Must(builder.Apply(opcode, inputs)); }
  // Named "y0", "y1" and so on.
  void Outputs(const Values& values);
  std::string Bytes(Precision precision = Precision::kFp32) const;

  graph::Graph graph;
  Builder builder{graph};
};

Model LoadBytes(const std::string& bytes, const ModelOptions& options = {});
Model LoadOnSimulatedGpu(const std::string& bytes, Precision precision);

// Tests that hold on the CPU and on the simulated GPU alike.
class OnEachDevice : public testing::TestWithParam<const char*> {
 protected:
  Model Load() const;
  Session Start(const SessionOptions& options = {}) const { return Session(Load(), options); }

  TestGraph g;
};

template <class T>
Tensor Make(const Integers& shape, const std::vector<T>& values) {
  Tensor tensor = Tensor::Create(ElementType<T>(), shape);
  tensor.Write(values.data(), values.size() * sizeof(T));
  return tensor;
}
Tensor MakeBool(bool value);
// 0, 1, 2 and so on.
Tensor Counting(const Integers& shape);

template <class T>
std::vector<T> Read(const NamedTensor& output) {
  std::vector<T> values(output.tensor.element_count());
  EXPECT_EQ(output.tensor.type(), ElementType<T>());
  output.tensor.Read(values.data(), values.size() * sizeof(T));
  return values;
}

// The operators, or the kernels, of the last run.
Names Ops(const Session& session);
Names Kernels(const Session& session);

// The message of the error that `call` throws, which must have that code.
std::string FailureOf(tiercel_code code, const std::function<void()>& call);

}  // namespace tiercel::test
