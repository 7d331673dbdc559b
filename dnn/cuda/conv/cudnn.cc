#include <algorithm>
#include <cmath>

#include "dnn/core/epilogue.h"
#include "dnn/core/window.h"
#include "dnn/cuda/gemm/library.h"
#include "dnn/cuda/runtime/stream.h"
#include "dnn/cuda/vendor/cudnn_plan.h"

namespace tiercel::cuda::conv {
namespace {

using vendor::ChoosePlan;
using vendor::Cudnn;
using vendor::CudnnApi;
using vendor::Demands;
using vendor::Descriptor;
using vendor::kGraphHandle;

using gemm::AlignedWorkspace;
using gemm::GemmType;
using gemm::PaddedWorkspace;

// A step's inputs are known to cuDNN by their numbers, and these follow.
constexpr int64_t kOutputId = 100;
constexpr int64_t kFirstVirtualId = 101;

cudnnDataType_t TypeFor(DType type) {
  if (type == DType::kFloat16) return CUDNN_DATA_HALF;
  if (type == DType::kBFloat16) return CUDNN_DATA_BFLOAT16;
  return type == DType::kFloat32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

// The graph of a convolution and the pointwise operations that follow it.
class ConvGraph {
 public:
  ConvGraph(const CudnnApi& api, const Problem& problem, const WindowGeometry& window,
            int following)
      : api_(api),
        type_(problem.output().type),
        sum_type_(TypeFor(AccumulatorType(type_))),
        window_(window),
        images_(problem.output().shape[0]),
        filters_(problem.output().shape.back()),
        last_(following) {
    const Descriptor& x = Tensor(0, images_, window.input, problem.input(0).shape.back());
    const Descriptor& w = Tensor(1, filters_, window.kernel, problem.input(1).shape.back());
    const Descriptor& settings =
        Part(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .Set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, sum_type_)
            .Set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, kCorrelation)
            .Set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64,
                 int64_t{window.input.size()})
            .Set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, window.pads_begin)
            .Set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, window.pads_end)
            .Set(CUDNN_ATTR_CONVOLUTION_DILATIONS, window.dilations)
            .Set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, window.strides)
            .Finish();
    Descriptor& operation = Part(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
                                .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, x)
                                .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, w)
                                .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, settings);
    SetFactor(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 1);
    SetFactor(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 0);
    Append(operation, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y);
  }

  void AddResidual(int input) {
    Follow(CUDNN_POINTWISE_ADD, &Tensor(input, images_, window_.output, filters_));
  }
  void AddBias(int input) {
    Follow(CUDNN_POINTWISE_ADD, &Tensor(input, 1, Dims(window_.output.size(), 1), filters_));
  }
  void AddRelu() { Follow(CUDNN_POINTWISE_RELU_FWD, nullptr); }

  const Descriptor& Finish(cudnnHandle_t handle) {
    return Part(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
        .Set(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, operations_.size(),
             static_cast<const void*>(operations_.data()))
        .Set(kGraphHandle, CUDNN_TYPE_HANDLE, handle)
        .Finish();
  }

 private:
  static constexpr int kCorrelation = 1;  // CUDNN_CROSS_CORRELATION, whose type is deprecated.

  Descriptor& Part(cudnnBackendDescriptorType_t type) { return parts_[used_++].Begin(api_, type); }

  // Dense and channels-last, which cuDNN lists second.
  const Descriptor& Tensor(int64_t id, int64_t count, const Dims& space, int64_t channels) {
    Dims shape = {count, channels};
    for (const int64_t size : space) shape.push_back(size);
    Dims strides(shape.size(), 1);
    int64_t stride = channels;
    for (int axis = shape.size() - 1; axis >= 2; stride *= shape[axis--]) strides[axis] = stride;
    strides[0] = stride;
    const bool passing = id >= kFirstVirtualId;
    return Part(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .Set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
             passing ? sum_type_ : TypeFor(type_))
        .Set(CUDNN_ATTR_TENSOR_DIMENSIONS, shape)
        .Set(CUDNN_ATTR_TENSOR_STRIDES, strides)
        .Set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
        .Set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{16})
        .Set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, passing)
        .Finish();
  }

  void SetFactor(Descriptor& operation, cudnnBackendAttributeName_t name, float value) const {
    if (type_ == DType::kFloat64) {
      operation.Set(name, CUDNN_TYPE_DOUBLE, double{value});
    } else {
      operation.Set(name, CUDNN_TYPE_FLOAT, value);
    }
  }

  void Follow(cudnnPointwiseMode_t mode, const Descriptor* operand) {
    const Descriptor& settings =
        Part(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
            .Set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
            .Set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, sum_type_)
            .Finish();
    Descriptor& operation = Part(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
                                .Set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, settings)
                                .Set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, *result_);
    if (operand != nullptr) operation.Set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *operand);
    Append(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
  }

  void Append(Descriptor& operation, cudnnBackendAttributeName_t result_name) {
    const int place = operations_.size();
    const int64_t id = place == last_ ? kOutputId : kFirstVirtualId + place;
    result_ = &Tensor(id, images_, window_.output, filters_);
    operations_.push_back(operation.Set(result_name, *result_).Finish().get());
  }

  const CudnnApi& api_;
  DType type_;
  cudnnDataType_t sum_type_;
  const WindowGeometry& window_;
  int64_t images_;
  int64_t filters_;
  int last_;
  Descriptor parts_[18];
  int used_ = 0;
  InlineVector<cudnnBackendDescriptor_t, 4> operations_;
  const Descriptor* result_ = nullptr;
};

class CudnnKernel final : public Kernel {
 public:
  CudnnKernel(Cudnn& cudnn, const StandardEpilogue& epilogue) : cudnn_(cudnn) {
    for (const int input : {0, 1, epilogue.residual, epilogue.bias}) {
      if (input >= 0) ids_.push_back(input);
    }
    ids_.push_back(kOutputId);
  }

  Descriptor& plan() { return plan_; }

  Status Run(const RunArgs& args) override {
    InlineVector<const void*, 5> addresses;
    for (const int64_t id : ids_) {
      addresses.push_back(id == kOutputId ? args.outputs[0] : args.inputs[id]);
    }
    const CudnnApi& api = cudnn_.api;
    Descriptor operands;
    operands.Begin(api, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
        .Set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids_)
        .Set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses.size(),
             static_cast<const void*>(addresses.data()))
        .Set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, AlignedWorkspace(args))
        .Finish();
    TIERCEL_TRY(api.Check(operands.result()));
    const MutexLock lock(cudnn_.mutex);
    TIERCEL_TRY(api.Check(api.cudnnSetStream(cudnn_.handle, CudaStream::Of(args).handle())));
    return api.Check(api.cudnnBackendExecute(cudnn_.handle, plan_.get(), operands.get()));
  }

 private:
  Cudnn& cudnn_;
  Dims ids_;
  Descriptor plan_;
};

}  // namespace

// Takes the epilogues that cuDNN computes exactly as the step defines them.
Prepared PrepareCudnnConv(Problem& problem) {
  const auto& op = problem.op<ConvOp>();
  const DType type = GemmType(problem);
  if (type == DType::kUndefined) return Decline("an unsupported element type");
  if (problem.input(0).rank() > 5) return Decline("more than three spatial dimensions");
  if (problem.input(0).elements() == 0) return Decline("an empty input");
  const std::optional<StandardEpilogue> epilogue =
      op.epilogue.empty() ? StandardEpilogue() : MatchStandardEpilogue(problem);
  if (!epilogue || epilogue->scale != 1 || epilogue->residual_after_activation) {
    return Decline("an unsupported epilogue");
  }
  const bool relu = epilogue->activation == Activation::kClamp && epilogue->low == 0 &&
                    epilogue->high == INFINITY;
  if (!relu && epilogue->activation != Activation::kNone)
    return Decline("an unsupported activation");

  const TensorDesc& x = problem.RequireInput(0, type);
  const TensorDesc& w = problem.RequireInput(1, type);
  const TensorDesc& y = problem.RequireOutput(0, type);
  const bool has_bias = epilogue->bias >= 0;
  const bool has_residual = epilogue->residual >= 0;
  if (has_bias) problem.RequireInput(epilogue->bias, type);
  if (has_residual && (epilogue->residual == epilogue->bias ||
                       problem.RequireInput(epilogue->residual, type).elements() != y.elements())) {
    return Decline("a broadcast residual");
  }
  const WindowGeometry window =
      WithSpatialRank(ResolveWindow(op, x.shape, w.shape, y.shape), std::max(x.rank() - 2, 2));

  TIERCEL_ASSIGN(Cudnn * cudnn, problem.device<CudaDevice>().Get<Cudnn>());
  TIERCEL_ASSIGN(CudnnKernel * kernel, problem.pool().New<CudnnKernel>(*cudnn, *epilogue));
  // This is the order in which cuDNN's ready-made kernels have them.
  ConvGraph graph(cudnn->api, problem, window, has_residual + has_bias + relu);
  if (has_residual) graph.AddResidual(epilogue->residual);
  if (has_bias) graph.AddBias(epilogue->bias);
  if (relu) graph.AddRelu();
  const Demands demands = {type == DType::kFloat32 && problem.precision() != Precision::kTf32,
                           !op.epilogue.empty()};
  const MutexLock lock(cudnn->mutex);
  const int64_t bytes = ChoosePlan(*cudnn, graph.Finish(cudnn->handle), demands, kernel->plan());
  if (bytes < 0) return Decline("cuDNN has no precompiled kernel for it");
  Prepared prepared;
  prepared.kernel = kernel;
  prepared.workspace_bytes = PaddedWorkspace(bytes);
  return prepared;
}

}  // namespace tiercel::cuda::conv
