#pragma once

#include <cstdint>

#include "dnn/vulkan/shader/window.h"

// MatMul, BlockMatMul and Conv as one problem. For each batch, sum[m][n] is the sum over k of
// a[m][k] * b[n][k]. A convolution's batches are its groups, and its rows of `a` are windows.

namespace tiercel::vulkan {

struct Factor {
  enum class Form : uint8_t { kStrided, kWindows, kPacked, kBlocks };

  Form form = Form::kStrided;
  DType type = DType::kUndefined;
  // How the offset moves with each of the three indices.
  TensorDesc batches;
  TensorDesc rows;
  int64_t step = 1;
  int run = 1;         // Elements along k that one access can move.
  int run_across = 1;  // Likewise along the rows.
};

struct Product {
  // Null, or the reason to decline.
  const char* Read(Problem& problem);
  // Gives the shaders their constant factor, in the form that it was described in.
  Prepared Finish(Problem& problem, std::initializer_list<Shader*> shaders) const;

  bool is_integer() const { return !IsFloat(a.type); }
  int64_t work() const { return batches * (2 * m * n * k + 32 * (m * n + n * k)); }

  int64_t batches = 1;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Factor a;
  Factor b;
  bool batches_are_columns = false;  // Of the output. Otherwise they are its rows.
  WindowGeometry window;
  int64_t padded_k = 0;  // The length of a row of packed weights.
};

// Reads one factor in a shader. Fetching is apart from decoding, so that a kernel can work while
// its loads are under way.
class FactorReader {
 public:
  FactorReader(Shader& shader, const Product& product, int index);

  const Factor& factor() const { return factor_; }
  // What Fetch needs to know of a row.
  Pack Locate(const Value& batch, const Value& row) const;
  // `count` elements from `k`, which is a multiple of that power of two up to 16. Those from `end`
  // on, which is the product's depth or a multiple of 16, read as zero.
  Pack Fetch(const Pack& place, const Value& k, int count, const Value& end) const;
  // The elements at `k` of `count` rows, a power of two up to `run_across`, as words.
  Pack FetchAcross(const Pack& place, const Value& k, int count, const Value& end) const;
  Pack Decode(const Pack& fetched, int count) const;
  // As words of `type`. Where the tensor is of that type, this costs nothing.
  Pack DecodeAs(DType type, const Pack& fetched, int count) const;

 private:
  Shader& shader_;
  const Product& product_;
  const Factor& factor_;
  Tensor tensor_;
};

}  // namespace tiercel::vulkan
