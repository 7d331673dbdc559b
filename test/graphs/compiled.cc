#include "test/graphs/compiled.h"

#include <algorithm>
#include <span>

#include "serialization/format/writer.h"
#include "tiercel/tiercel.hpp"

namespace tiercel::graph {

namespace {

void VerifyArena(const std::vector<tiercel_arena_block>& blocks) {
  for (const tiercel_arena_block& a : blocks) {
    for (const tiercel_arena_block& b : std::span(blocks.data(), &a)) {
      const bool meet = a.first_step <= b.last_step && b.first_step <= a.last_step;
      if (meet && a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes) {
        throw v1::Error(TIERCEL_INTERNAL_ERROR, "two live tensors overlap at byte " +
                                                    std::to_string(std::max(a.offset, b.offset)));
      }
    }
  }
}

}  // namespace

Result<Compiled> Compiled::Load(const Graph& graph, const std::string& device) try {
  TIERCEL_ASSIGN(const auto image, format::FileImage::Encode(graph, Precision::kFp32));
  const auto bytes = std::make_shared<std::vector<std::byte>>(image.size());
  image.CopyTo(bytes->data());
  Compiled compiled;
  compiled.session_ = std::make_shared<Session>(
      Model::LoadMemory({bytes, bytes->data()}, bytes->size(), {.device = device, .threads = 1}));
  return compiled;
} catch (const v1::Error& error) {
  return Failure(error);
}

Result<Tensors> Compiled::Run(const Tensors& inputs) const try {
  NamedTensors named;
  for (const ValueInfo& port : session_->model().inputs()) {
    const reference::HostTensor& input = inputs[named.size()];
    named.push_back(
        {port.name, Tensor::Create(port.type, {input.shape.begin(), input.shape.end()})});
    named.back().tensor.Write(input.bytes.data(), input.bytes.size());
  }
  Tensors outputs;
  for (const auto& [name, tensor] : session_->Run(named)) {
    outputs.push_back({static_cast<DType>(tensor.type()), Dims(tensor.shape()),
                       std::vector<std::byte>(tensor.byte_count())});
    tensor.Read(outputs.back().bytes.data(), tensor.byte_count());
  }
  VerifyArena(session_->arena_blocks());
  return outputs;
} catch (const v1::Error& error) {
  return Failure(error);
}

}  // namespace tiercel::graph
