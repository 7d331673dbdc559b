#include "dnn/cuda/gemm/benchmark/fixture.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>

#include "dnn/core/elements.h"
#include "dnn/cuda/gemm/benchmark/reference_kernels.h"

namespace tiercel::cuda::gemm {
namespace {

// The start of a chain costs about as much as one short kernel, and adds 1 / 16 of that to each.
constexpr int kChainLength = 16;
constexpr int kTrials = 2;
constexpr int64_t kBallastBytes = 96 << 20;  // Twice an H100's L2.

}  // namespace

Result<Layer> Layer::Parse(const std::string& line, DType type) {
  Layer layer;
  GemmShape& shape = layer.shape;
  shape.type = type;
  shape.residual_bytes = static_cast<int>(SizeOf(type));
  ConvAxis& x = shape.x;
  int height = 0;
  std::string epilogue_name;
  std::istringstream fields(line);
  fields >> layer.name >> shape.images >> height >> x.input >> shape.channels >> shape.columns >>
      x.kernel >> x.stride >> x.dilation >> x.pad_begin >> epilogue_name;
  if (!fields || x.pad_begin < 0 ||
      std::min({shape.images, height, x.input, shape.channels, shape.columns, x.kernel, x.stride,
                x.dilation}) < 1) {
    return Error(StatusCode::kInvalidArgument, "'%s' is not a layer; see layers.txt", line.c_str());
  }
  x.pad_end = x.pad_begin;
  shape.y = x;
  shape.y.input = height;

  StandardEpilogue epilogue;
  shape.has_residual = shape.plain_residual = epilogue_name.starts_with("add");
  if (shape.has_residual) epilogue.residual = 0;
  if (epilogue_name.ends_with("relu")) {
    layer.activation = ReferenceActivation::kRelu;
    epilogue.activation = Activation::kClamp;
    epilogue.low = 0;
  } else if (epilogue_name.ends_with("gelu")) {
    layer.activation = ReferenceActivation::kGelu;
    epilogue.activation = Activation::kGelu;
  }
  layer.epilogue = DescribeEpilogue(epilogue, shape.columns, shape.rows(), type);
  shape.activation = layer.epilogue.activation;
  return layer;
}

TensorDesc Layer::image() const {
  const Dims planes = {shape.images, shape.channels, shape.y.input, shape.x.input};
  return Transposed(TensorDesc::Dense(DType::kFloat32, planes), {0, 2, 3, 1});
}

template <class... Arguments>
Status Fixture::Run(const char* kernel, const Arguments&... arguments) {
  CudaDevice& device = stream_.device();
  TIERCEL_ASSIGN(const Function* function, device.functions().Load(kReferenceKernels, kernel));
  return stream_.Launch(*function, {.grid = {device.limits().multiprocessors * 8}, .block = {256}},
                        arguments...);
}

Status Fixture::Fill(Buffer& buffer, int64_t count, DType type) {
  TIERCEL_TRY(buffer.Reserve(stream_.device().memory(), count * SizeOf(type)));
  return Run("fill", buffer.data(), count, type == DType::kFloat32, !layer_.is_float(), ++seed_);
}

Status Fixture::Initialize() {
  const GemmShape& shape = layer_.shape;
  const int64_t k_size = int64_t{shape.taps()} * shape.channels;
  std::vector<float> values(k_size * shape.columns);
  std::minstd_rand random(values.size());
  const float bound = 2 / std::sqrt(static_cast<float>(k_size));
  std::uniform_real_distribution<float> weight(-bound, bound);
  for (float& value : values) value = weight(random);
  host_weights_.resize(values.size() * SizeOf(shape.type));
  ConvertElements(values.data(), DType::kFloat32, host_weights_.data(), shape.type,
                  std::ssize(values));
  TIERCEL_TRY(UploadWeights(host_weights_.data(), host_weights_.size()));

  TIERCEL_TRY(
      Fill(input_, layer_.image().elements(), layer_.planar() ? DType::kFloat32 : shape.type));
  TIERCEL_TRY(Fill(bias_, shape.columns, DType::kFloat32));
  if (shape.has_residual) TIERCEL_TRY(Fill(residual_, elements(), shape.type));
  TIERCEL_TRY(Fill(output_, elements(), shape.type));
  TIERCEL_TRY(Fill(expected_, elements(), DType::kFloat32));
  TIERCEL_TRY(Fill(ballast_, kBallastBytes / 4, DType::kFloat32));
  TIERCEL_TRY(Fill(counters_, 2, DType::kFloat32));
  const ReferenceParams params = {.input = input_.data(),
                                  .weights = weights_.data(),
                                  .bias = reinterpret_cast<const float*>(bias_.data()),
                                  .residual = residual_.data(),
                                  .output = reinterpret_cast<float*>(expected_.data()),
                                  .elements = elements(),
                                  .height = shape.y.input,
                                  .width = shape.x.input,
                                  .channels = shape.channels,
                                  .output_height = shape.y.output(),
                                  .output_width = shape.x.output(),
                                  .columns = shape.columns,
                                  .kernel = shape.x.kernel,
                                  .stride = shape.x.stride,
                                  .dilation = shape.x.dilation,
                                  .pad = shape.x.pad_begin,
                                  .planar = layer_.planar(),
                                  .is_float = layer_.is_float(),
                                  .activation = layer_.activation};
  TIERCEL_TRY(Run("convolve", params));
  return stream_.Synchronize();
}

Constant Fixture::weights() const {
  const DType type = layer_.shape.type;
  return {host_weights_.data(), type, static_cast<int64_t>(host_weights_.size() / SizeOf(type))};
}

Status Fixture::UploadWeights(const void* packed, size_t bytes) {
  copy_bytes_ = RoundUp(bytes, 256);
  TIERCEL_TRY(weights_.Reserve(stream_.device().memory(), (kChainLength + 1) * copy_bytes_));
  TIERCEL_TRY(stream_.device().Upload(weights_.data(), packed, bytes));
  for (int copy = 1; copy <= kChainLength; ++copy) {
    TIERCEL_TRY(stream_.Copy(weights_.data() + copy * copy_bytes_, weights_.data(), bytes,
                             CopyDirection::kWithinDevice));
  }
  return stream_.Synchronize();
}

GemmAddresses Fixture::AddressesOf(int copy) const {
  return {input_.data(), weights_.data() + copy * copy_bytes_, bias_.data(), residual_.data(),
          output_.data()};
}

Result<Measurement> Fixture::Measure(Launcher launch) {
  // Even steps empty L2 and bring the activations back; odd steps are the chains.
  const auto step = [&](size_t index) -> Status {
    if (index % 2 == 0) {
      TIERCEL_TRY(Run("read_through", ballast_.data(), kBallastBytes / 16, counters_.data() + 4));
      return launch(AddressesOf(kChainLength));
    }
    for (int copy = 0; copy < kChainLength; ++copy) TIERCEL_TRY(launch(AddressesOf(copy)));
    return {};
  };
  Measurement result;
  TIERCEL_TRY(stream_.Copy(counters_.data(), &result.wrong, 4, CopyDirection::kToDevice));
  TIERCEL_TRY(step(0));  // Loads code, which a capture must not.
  double milliseconds[2 * kTrials];
  TIERCEL_TRY(stream_.Time(step, milliseconds));
  result.microseconds = std::min(milliseconds[1], milliseconds[3]) * 1000 / kChainLength;
  TIERCEL_TRY(Run("compare", expected_.data(), output_.data(), elements(), layer_.is_float(),
                  counters_.data()));
  TIERCEL_TRY(stream_.Copy(&result.wrong, counters_.data(), 4, CopyDirection::kToHost));
  TIERCEL_TRY(stream_.Synchronize());
  return result;
}

}  // namespace tiercel::cuda::gemm
