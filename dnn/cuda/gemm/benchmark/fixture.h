#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dnn/core/allocator.h"
#include "dnn/core/epilogue.h"
#include "dnn/core/function_ref.h"
#include "dnn/cuda/gemm/benchmark/reference.h"
#include "dnn/cuda/gemm/sm90_launch.h"
#include "dnn/cuda/gemm/sm90_shape.h"
#include "dnn/cuda/runtime/stream.h"

namespace tiercel::cuda::gemm {

// One line of layers.txt.
struct Layer {
  static Result<Layer> Parse(const std::string& line, DType type);
  bool is_float() const { return shape.type == DType::kFloat32; }
  // An image of few channels comes as a model's input does: float32 and channels-first.
  bool planar() const { return shape.channels % 8 != 0; }
  TensorDesc image() const;

  std::string name;
  GemmShape shape;
  ReferenceActivation activation = ReferenceActivation::kNone;
  EpilogueParams epilogue;
};

struct Measurement {
  double microseconds = 0;
  unsigned wrong = 0;  // Elements.
};

// Seeded operands of one layer on the GPU, with the expected result.
class Fixture {
 public:
  using Launcher = FunctionRef<Status(const GemmAddresses&)>;

  Fixture(CudaStream& stream, const Layer& layer) : stream_(stream), layer_(layer) {}
  Status Initialize();

  // OHWI.
  Constant weights() const;
  // Sets the bytes that launches find at GemmAddresses::weights.
  Status UploadWeights(const void* packed, size_t bytes);

  // Times a graph of PDL launches, each on a copy of the weights that is not in L2, and
  // checks what the last one leaves.
  Result<Measurement> Measure(Launcher launch);

 private:
  template <class... Arguments>
  Status Run(const char* kernel, const Arguments&... arguments);
  Status Fill(Buffer& buffer, int64_t count, DType type);
  GemmAddresses AddressesOf(int copy) const;
  int64_t elements() const { return layer_.shape.rows() * layer_.shape.columns; }

  CudaStream& stream_;
  const Layer& layer_;
  std::vector<char> host_weights_;
  uint32_t seed_ = 0;
  size_t copy_bytes_ = 0;
  Buffer input_, weights_, bias_, residual_, output_, expected_, ballast_, counters_;
};

}  // namespace tiercel::cuda::gemm
