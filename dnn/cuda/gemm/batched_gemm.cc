#include "dnn/cuda/gemm/batched_gemm.h"

#include "dnn/gpu/walk.h"

namespace tiercel::cuda::gemm {
namespace {

// Of the last two dimensions.
std::optional<Matrices> AsMatrices(const TensorDesc& desc, int64_t batch_stride) {
  for (const bool transposed : {false, true}) {
    const int outer = desc.rank() - (transposed ? 1 : 2);
    const int inner = desc.rank() - (transposed ? 2 : 1);
    const int64_t lines = desc.shape[outer];
    const int64_t length = desc.shape[inner];
    const int64_t stride = lines == 1 ? length : desc.strides[outer];
    if ((length == 1 || desc.strides[inner] == 1) && stride >= length && stride <= INT32_MAX &&
        lines <= INT32_MAX && batch_stride >= 0) {
      return Matrices{transposed, lines, length, stride, batch_stride};
    }
  }
  return std::nullopt;
}

TensorDesc Leading(const TensorDesc& desc) {
  return gpu::Select(desc, (1u << (desc.rank() - 2)) - 1);
}

}  // namespace

std::optional<BatchedGemm> AsBatchedGemm(const TensorDesc& a, const TensorDesc& b,
                                         const TensorDesc& y) {
  // Against one matrix, a batch is only more rows.
  if (a.rank() > 2 && Leading(b).elements() == 1) {
    const int64_t rows = a.elements() / a.shape.back();
    if (const std::optional<TensorDesc> tall = Reshaped(a, {rows, a.shape.back()})) {
      const TensorDesc one = gpu::Select(b, 3u << (b.rank() - 2));
      return AsBatchedGemm(*tall, one, TensorDesc::Dense(y.type, {rows, y.shape.back()}));
    }
  }
  const Dims shape = Leading(y).shape;
  TensorDesc batches[] = {Broadcasted(Leading(a), shape), Broadcasted(Leading(b), shape),
                          Leading(y)};
  CoalesceDims(batches);
  const int64_t count = batches[0].shape[0];
  const auto matrices = [&](const TensorDesc& desc, int i) {
    return AsMatrices(desc, count == 1 ? 0 : batches[i].strides[0]);
  };
  const std::optional<Matrices> left = matrices(a, 0);
  const std::optional<Matrices> right = matrices(b, 1);
  const std::optional<Matrices> result = matrices(y, 2);
  if (batches[0].rank() > 1 || count > INT32_MAX || !left || !right || !result) return std::nullopt;
  return BatchedGemm{count, *left, *right, *result};
}

}  // namespace tiercel::cuda::gemm
