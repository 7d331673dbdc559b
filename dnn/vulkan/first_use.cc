#include "dnn/vulkan/first_use.h"

#include <cmath>
#include <cstdio>

#include "dnn/core/dispatch.h"
#include "dnn/core/elements.h"
#include "dnn/reference/reference.h"

namespace tiercel::vulkan {
namespace {

using enum DType;

// Raise it when the probes or the kernels change enough to ask each driver again.
constexpr int kRevision = 2;
constexpr int kMaxOperands = 4;

struct Probe {
  Op op;
  InlineVector<TensorDesc, kMaxOperands> tensors;  // The inputs, then the output.
};

// One probe, on the first algorithm that accepts it, if any does.
class Trial {
 public:
  Trial(VulkanDevice& device, BumpAllocator& pool) : device_(device), pool_(pool) {}

  Status Prepare(const Probe& probe, WeightCache& weights) {
    probe_ = &probe;
    const size_t inputs = probe.tensors.size() - 1;
    Operand operands[kMaxOperands];
    for (int i = 0; i < probe.tensors.size(); ++i) operands[i].desc = probe.tensors[i];
    const auto problem_on = [&](Device* device) {
      return Problem({device, &weights, &pool_}, probe.op, Precision::kFp32, {operands, inputs},
                     {operands + inputs, 1});
    };
    Problem on_host = problem_on(nullptr);
    expected_ = Dispatch(reference::Algorithms(), on_host).prepared;
    TIERCEL_TRY(std::move(expected_.failure));
    Problem on_device = problem_on(&device_);
    found_ = Dispatch(device_.algorithms(), on_device);
    return std::move(found_.prepared.failure);
  }

  Status Run(Stream& stream) {
    if (found_.prepared.kernel == nullptr) return {};
    const size_t inputs = probe_->tensors.size() - 1;
    void* on_host[kMaxOperands];
    void* on_device[kMaxOperands];
    Buffer buffers[kMaxOperands];
    uint32_t random = 1;
    for (int i = 0; i < probe_->tensors.size(); ++i) {
      const TensorDesc& desc = probe_->tensors[i];
      TIERCEL_ASSIGN(on_host[i], pool_.Allocate(desc.dense_bytes()));
      for (int64_t j = 0; j < desc.elements(); ++j) {
        random = random * 1664525 + 1013904223;
        const int value = static_cast<int8_t>(random >> 24);
        StoreScalar(on_host[i], desc.type, j, {value / 128.0, value});
      }
      TIERCEL_TRY(buffers[i].Reserve(device_.memory(), desc.dense_bytes()));
      on_device[i] = buffers[i].data();
      TIERCEL_TRY(device_.Upload(on_device[i], on_host[i], desc.dense_bytes()));
    }
    Buffer workspace;
    TIERCEL_TRY(workspace.Reserve(device_.memory(), found_.prepared.workspace_bytes));
    Status launched = found_.prepared.kernel->Run(
        {{on_device, inputs}, {on_device + inputs, 1}, workspace.data(), &stream});
    TIERCEL_TRY(stream.Synchronize());
    TIERCEL_TRY(std::move(launched));
    TIERCEL_ASSIGN(void* scratch, pool_.Allocate(expected_.workspace_bytes));
    TIERCEL_TRY(expected_.kernel->Run({{on_host, inputs}, {on_host + inputs, 1}, scratch}));
    const TensorDesc& y = probe_->tensors.back();
    TIERCEL_ASSIGN(void* result, pool_.Allocate(y.dense_bytes()));
    TIERCEL_TRY(device_.Download(result, on_device[inputs], y.dense_bytes()));
    return Compare(on_host[inputs], result);
  }

 private:
  Status Compare(const void* expected, const void* found) const {
    const TensorDesc& y = probe_->tensors.back();
    const double tolerance = y.type == kFloat16 ? 4e-3 : 1e-4;
    for (int64_t i = 0; i < y.elements(); ++i) {
      const Scalar want = LoadScalar(expected, y.type, i);
      const Scalar got = LoadScalar(found, y.type, i);
      if (want.integer == got.integer &&
          std::abs(want.real - got.real) <= tolerance * (std::abs(want.real) + 1)) {
        continue;
      }
      return Error(StatusCode::kDevice,
                   "the Vulkan driver of %s computes wrongly: its kernel %s gave %g in place of %g",
                   device_.product(), found_.algorithm, got.real + static_cast<double>(got.integer),
                   want.real + static_cast<double>(want.integer));
    }
    return {};
  }

  VulkanDevice& device_;
  BumpAllocator& pool_;
  const Probe* probe_ = nullptr;
  Prepared expected_;
  Choice found_;
};

}  // namespace

Status CheckFirstUse(VulkanDevice& device) {
  const Limits& limits = device.limits();
  char name[80];
  std::snprintf(name, sizeof(name), "first use %d: %d%d%d%d%d%d %d %d", kRevision,
                limits.unified_memory, limits.float_controls, limits.storage8, limits.storage16,
                limits.int64, limits.dot_product, limits.subgroup_size, limits.matrix.m);
  if (device.cache().Find(name, device.host()).size() != 0) return {};

  ProgramBuilder program;
  const int activation = program.Apply(Opcode::kGelu, program.Input(0, kFloat16));
  program.Apply(Opcode::kAdd, activation, program.Cast(program.Input(1, kInt8), kFloat16));
  const auto tensor = TensorDesc::Dense;
  const Window window = {{2, 1}, {1, 1}, {1, 1}, {1, 1}};
  const TensorDesc heads = tensor(kFloat32, {1, 70, 2, 16});
  const Probe probes[] = {
      {MapOp{program.program()},
       {tensor(kFloat16, {301}), tensor(kInt8, {301}), tensor(kFloat16, {301})}},
      {ConvOp{window, 1, {}},
       {tensor(kFloat32, {1, 9, 8, 8}), tensor(kFloat32, {20, 3, 3, 8}),
        tensor(kFloat32, {1, 5, 8, 20})}},
      {MatMulOp(),
       {tensor(kFloat16, {35, 72}), tensor(kFloat16, {72, 40}), tensor(kFloat16, {35, 40})}},
      {MatMulOp(), {tensor(kUint8, {9, 80}), tensor(kInt8, {80, 12}), tensor(kInt32, {9, 12})}},
      {AttentionOp{0.25}, {heads, heads, heads, heads}},
      {NormOp{1, 1e-5f}, {tensor(kFloat32, {3, 700}), tensor(kFloat32, {3, 700})}}};

  WeightCache weights(&device, device.host());
  BumpAllocator pool(device.host());
  Trial* trials[std::size(probes)];
  for (size_t i = 0; i < std::size(probes); ++i) {
    TIERCEL_ASSIGN(trials[i], pool.New<Trial>(device, pool));
    TIERCEL_TRY(trials[i]->Prepare(probes[i], weights));
  }
  TIERCEL_TRY(device.FinishPreparing());
  TIERCEL_ASSIGN(const Owned<Stream> stream, device.NewStream(nullptr));
  for (Trial* trial : trials) TIERCEL_TRY(trial->Run(*stream));
  const std::byte passed[] = {std::byte{1}};
  device.cache().Keep(name, passed, device.host());
  return {};
}

}  // namespace tiercel::vulkan
