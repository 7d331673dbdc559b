#include "tools/serve/batching.h"

#include <algorithm>

namespace tiercel::serve {
namespace {

// A larger request gains nothing from company, and would make that wait.
constexpr int64_t kMostRowsToJoin = 64;

// 0 unless all have the same first dimension. An empty tensor's may be too large to add.
int64_t RowsOf(const NamedTensors& tensors) {
  int64_t rows = 0;
  for (const auto& [name, tensor] : tensors) {
    const Tensor::Dims shape = tensor.shape();
    if (shape.empty() || tensor.element_count() == 0 || (rows != 0 && rows != shape[0])) return 0;
    rows = shape[0];
  }
  return rows;
}

int64_t RowsOf(Batch batch) {
  int64_t rows = 0;
  for (const kserve::InferRequest* request : batch) rows += RowsOf(request->inputs);
  return rows;
}

Tensor::Dims WithRows(const Tensor& tensor, int64_t rows) {
  Tensor::Dims shape = tensor.shape();
  shape[0] = rows;
  return shape;
}

char* BytesOf(const Tensor& tensor) { return static_cast<char*>(tensor.raw_data()); }

}  // namespace

bool HasRows(const Model& model) {
  const auto has_rows = [](const ValueInfo& value) {
    return value.may_be_left_out || !value.has_rank || (!value.shape.empty() && value.shape[0] < 0);
  };
  return std::ranges::all_of(model.inputs(), has_rows) &&
         std::ranges::all_of(model.outputs(), has_rows);
}

bool CanJoin(const kserve::InferRequest& a, const kserve::InferRequest& b) {
  const auto alike = [](const NamedTensor& x, const NamedTensor& y) {
    return x.name == y.name && x.tensor.type() == y.tensor.type() &&
           WithRows(x.tensor, 0) == WithRows(y.tensor, 0);
  };
  constexpr auto kName = &kserve::WantedOutput::name;
  const auto is_small = [](int64_t rows) { return rows > 0 && rows <= kMostRowsToJoin; };
  return is_small(RowsOf(a.inputs)) && is_small(RowsOf(b.inputs)) &&
         std::ranges::equal(a.inputs, b.inputs, alike) &&
         std::ranges::equal(a.outputs, b.outputs, {}, kName, kName);
}

bool IsProved(Batch batch, RowProof& proof) {
  RowProof::RowShapes shapes;
  for (const auto& [name, tensor] : batch[0]->inputs) {
    const Tensor::Dims shape = tensor.shape();
    shapes[name].assign(shape.begin() + 1, shape.end());
  }
  return proof.Holds(shapes, RowsOf(batch)) &&
         std::ranges::all_of(batch, [&](const kserve::InferRequest* request) {
           return proof.Holds(shapes, RowsOf(request->inputs));
         });
}

NamedTensors Join(Batch batch) {
  const int64_t rows = RowsOf(batch);
  NamedTensors joined = batch[0]->inputs;
  for (size_t i = 0; i < joined.size(); ++i) {
    Tensor& whole = joined[i].tensor;
    whole = Tensor::Create(whole.type(), WithRows(whole, rows));
    char* next = BytesOf(whole);
    for (const kserve::InferRequest* request : batch) {
      const Tensor& part = request->inputs[i].tensor;
      next = std::copy_n(BytesOf(part), part.byte_count(), next);
    }
  }
  return joined;
}

std::optional<std::vector<NamedTensors>> Split(const NamedTensors& outputs, Batch batch) {
  if (RowsOf(outputs) != RowsOf(batch)) return std::nullopt;
  std::vector<NamedTensors> parts(batch.size());
  for (const auto& [name, whole] : outputs) {
    const char* next = BytesOf(whole);
    for (size_t i = 0; i < batch.size(); ++i) {
      const Tensor part = Tensor::Create(whole.type(), WithRows(whole, RowsOf(batch[i]->inputs)));
      std::copy_n(next, part.byte_count(), BytesOf(part));
      next += part.byte_count();
      parts[i].push_back({name, part});
    }
  }
  return parts;
}

}  // namespace tiercel::serve
