#include "dnn/cpu/gemm/matmul_shape.h"

namespace tiercel::cpu {

MatMulShape MatMulShape::Of(const TensorDesc& a, const TensorDesc& b, const Dims& y) {
  const int leading = y.size() - 2;
  const int64_t k_size = a.shape.back();
  const int64_t all_rows = CountOf(y, 0, leading + 1);
  const Dims b_leading(std::span<const int64_t>(b.shape).first(b.rank() - 2));
  // With one b for all, the leading dimensions are only more rows.
  if (ElementCount(b_leading) == 1) {
    if (const auto matrix = Reshaped(a, {all_rows, k_size})) {
      return {{1, all_rows, y.back(), 1, k_size}, *matrix, {}};
    }
  }
  Dims a_shape = y;
  a_shape.back() = k_size;
  return {{all_rows / y[leading], y[leading], y.back(), 1, k_size},
          Broadcasted(a, a_shape),
          Broadcasted(TensorDesc::Dense(b.type, b_leading),
                      Dims(std::span<const int64_t>(y).first(leading)))};
}

}  // namespace tiercel::cpu
