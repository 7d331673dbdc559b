#include "dnn/cpu/testing/prepared_case.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "dnn/core/elements.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {

PreparedCase::PreparedCase(Device& device, const check::Sample& sample)
    : weights_(&device, host_), pool_(host_) {
  const check::Case& source = sample.source();
  const size_t count = source.steps.size();
  std::vector<std::vector<Operand>> inputs(count);
  std::vector<std::vector<Operand>> outputs(count);
  std::vector<Problem> problems;
  for (size_t i = 0; i < count; ++i) {
    for (const auto& input : sample.members()[i].inputs) inputs[i].push_back(input.operand);
    outputs[i] = sample.members()[i].outputs;
    problems.emplace_back(PrepareContext{&device, &weights_, &pool_}, source.steps[i].op(),
                          source.precision, inputs[i], outputs[i]);
  }
  choice_ = source.group ? Dispatch(device.group_algorithms(), *source.group, problems)
                         : Dispatch(device.algorithms(), problems[0]);
  if (choice_.prepared.kernel == nullptr) return;

  for (size_t i = 0; i < count; ++i) {
    for (size_t j = 0; j < inputs[i].size(); ++j) {
      const check::Sample::Input& input = sample.members()[i].inputs[j];
      const bool read = input.passed && !inputs[i][j].unused;
      inputs_.push_back(read ? Place(inputs[i][j].desc, &input.values) : nullptr);
    }
  }
  const bool in_place = OperandsOf(source.steps.back().op()).in_place;
  for (const Operand& output : outputs.back()) {
    outputs_.push_back(
        Place(output.desc, in_place ? &sample.members().back().inputs[0].values : nullptr));
  }
  const TensorDesc& y = outputs.back()[0].desc;
  output_ = {static_cast<std::byte*>(outputs_[0]), y.IsDense() ? y.dense_bytes() : 0};
  workspace_ = Map(RoundUp(choice_.prepared.workspace_bytes, kAlignment)).data();
}

PreparedCase::~PreparedCase() {
  for (const std::span<std::byte> mapping : mappings_) munmap(mapping.data(), mapping.size());
}

Status PreparedCase::RunOn(PreparedCase& other) const {
  return choice_.prepared.kernel->Run({other.inputs_, other.outputs_, other.workspace_});
}

std::span<std::byte> PreparedCase::Map(size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = RoundUp(bytes, page);
  void* memory = mmap(nullptr, usable + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) std::abort();
  // QEMU refuses a length of zero.
  if (usable != 0 && mprotect(memory, usable, PROT_READ | PROT_WRITE) != 0) std::abort();
  madvise(memory, usable, MADV_HUGEPAGE);
  return mappings_.emplace_back(static_cast<std::byte*>(memory), usable + page)
      .subspan(usable - bytes, bytes);
}

std::byte* PreparedCase::Place(const TensorDesc& desc, const check::HostTensor* values) {
  const int64_t count = desc.elements();
  if (count == 0) return Map(0).data();
  int64_t lowest = 0;
  int64_t highest = 0;
  for (int axis = 0; axis < desc.rank(); ++axis) {
    (desc.strides[axis] < 0 ? lowest : highest) += (desc.shape[axis] - 1) * desc.strides[axis];
  }
  const auto width = static_cast<int64_t>(SizeOf(desc.type));
  std::byte* origin = Map((highest - lowest + 1) * width).data() - lowest * width;
  if (values == nullptr) return origin;
  const int64_t run = desc.IsDense() ? count : 1;
  for (int64_t i = 0; i < count; i += run) {
    ConvertElements(&values->bytes[i * SizeOf(values->type)], values->type,
                    origin + OffsetOf(desc, desc.rank(), i) * width, desc.type, run);
  }
  return origin;
}

}  // namespace tiercel::cpu
