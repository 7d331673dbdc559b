#include "test/runtime/harness.h"

#include <numeric>

#include "serialization/format/writer.h"
#include "test/runtime/simulated_gpu.h"

namespace tiercel::test {

Value* TestGraph::Input(const std::string& name, const Integers& shape, DType type) {
  std::vector<graph::DeclaredDim> dims;
  for (const int64_t size : shape) {
    dims.push_back({size, size < 0 ? name + std::to_string(dims.size()) : ""});
  }
  return graph.AddInput(name, type, dims);
}

Value* TestGraph::Weights(const Dims& shape, Floats values) {
  return graph.Constant(DType::kFloat32, shape, graph::AdoptBytes(std::move(values)));
}

void TestGraph::Outputs(const Values& values) {
  for (Value* value : values) graph.AddOutput("y" + std::to_string(graph.outputs().size()), value);
}

std::string TestGraph::Bytes(Precision precision) const {
  const format::FileImage image = Must(format::FileImage::Encode(graph, precision));
  std::string bytes(image.size(), '\0');
  image.CopyTo(reinterpret_cast<std::byte*>(bytes.data()));
  return bytes;
}

Model LoadBytes(const std::string& bytes, const ModelOptions& options) {
  const auto copy = std::make_shared<std::string>(bytes);
  return Model::LoadMemory({copy, copy->data()}, copy->size(), options);
}

Model LoadOnSimulatedGpu(const std::string& bytes, Precision precision) {
  return Model(Must(LoadSimulated(bytes, precision)));
}

Model OnEachDevice::Load() const {
  const std::string device = GetParam();
  if (device == "cpu") return LoadBytes(g.Bytes());
  return LoadOnSimulatedGpu(g.Bytes(), device == "gpu_fp16" ? Precision::kFp16 : Precision::kFp32);
}

Tensor MakeBool(bool value) {
  Tensor tensor = Tensor::Create(TIERCEL_BOOL, {});
  tensor.Write(&value, 1);
  return tensor;
}

Tensor Counting(const Integers& shape) {
  Floats values(ElementCount(shape));
  std::iota(values.begin(), values.end(), 0.0f);
  return Make(shape, values);
}

Names Ops(const Session& session) {
  Names names;
  for (const StepInfo& step : session.steps()) names.push_back(step.op);
  return names;
}

Names Kernels(const Session& session) {
  Names names;
  for (const StepInfo& step : session.steps()) names.push_back(step.kernel);
  return names;
}

std::string FailureOf(tiercel_code code, const std::function<void()>& call) {
  try {
    call();
  } catch (const v1::Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "the call succeeded";
  return "";
}

}  // namespace tiercel::test
