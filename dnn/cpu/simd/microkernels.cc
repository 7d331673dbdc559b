// Compiled once for each instruction set, with TIERCEL_ISA naming its namespace.

#include "dnn/cpu/simd/microkernels.h"

#include "dnn/cpu/simd/block_floats.h"
#include "dnn/cpu/simd/depthwise.h"
#include "dnn/cpu/simd/elementwise.h"
#include "dnn/cpu/simd/gemm.h"
#include "dnn/cpu/simd/matrix_vector.h"
#include "dnn/cpu/simd/pages.h"
#include "dnn/cpu/simd/quantize.h"
#include "dnn/cpu/simd/requantize.h"
#include "dnn/cpu/simd/resample.h"
#include "dnn/cpu/simd/rows.h"
#include "dnn/cpu/simd/sme.h"
#include "dnn/cpu/simd/transpose.h"
#include "dnn/cpu/simd/winograd.h"
#include "dnn/selection/operators.h"

namespace tiercel::cpu::TIERCEL_ISA {

static_assert(kLanes == TIERCEL_LANES, "the flags do not select the intended Highway target");

extern const TypedKernels kTypedKernels;

extern constexpr Microkernels kMicrokernels = {
    .lanes = kLanes,
    .panel_width = kPanelWidth,
    .gemm = Gemm<FloatTerms>,
    .dot_rows = DotRows,
    .mix_rows = MixRows,
#ifdef __x86_64__
    .dot_taps = OnlyFor<ConvOp>(DotTaps),
#endif
    .multiply_row_by_blocks =
        OnlyFor<BlockMatMulOp, BlockGatherOp, ExpertMatMulOp>(MultiplyRowByBlocks),
    .decode_blocks = OnlyFor<BlockMatMulOp, BlockGatherOp, ExpertMatMulOp>(DecodeBlocks),
    .depthwise = Depthwise,
    .winograd_input = WinogradInput,
    .winograd_weights = WinogradWeights,
    .winograd_output = WinogradOutput,
    .transpose = kLanes > 4 ? Transpose : nullptr,
    .resample = OnlyFor<ResampleOp>(Resample),
    .fold_window = FoldWindow,
    .fold_row = FoldRow,
    .fold_rows = FoldRows,
    .softmax_columns = OnlyFor<SoftmaxOp>(SoftmaxColumns),
    .softmax = OnlyFor<SoftmaxOp, AttentionOp, PackedAttentionOp>(Softmax),
    .norm = OnlyFor<NormOp>(Norm),
    .attend_to_span = OnlyFor<PagedAttentionOp>(AttendToSpan),
    .merge_partial = OnlyFor<PagedAttentionOp>(MergePartial),
    .column_moments = OnlyFor<GroupNormOp>(ColumnMoments),
    .normalize_columns = OnlyFor<GroupNormOp>(NormalizeColumns),
    .scale_and_clamp = ScaleAndClamp,
    .leaky_relu = kIsFullBuild ? LeakyRelu : nullptr,
    .swish = kIsFullBuild ? Swish : nullptr,
    .float_loop = FindFloatLoop,
    .typed = &kTypedKernels,
    .requantize = Requantize,
    .quantize = Quantize,
    .dequantize = Dequantize,
};

#if defined(__aarch64__) && !defined(TIERCEL_EMULATE_VECTORS)
extern constinit const Microkernels kSmeMicrokernels = [] {
  Microkernels kernels = kMicrokernels;
  kernels.gemm = [](const GemmArgs& args) {
    const bool gains = sme2::Gains(args.rows, args.columns, args.taps * args.k_size);
    (gains ? sme2::MultiplyFloats : Gemm<FloatTerms>)(args);
  };
  return kernels;
}();
#endif

}  // namespace tiercel::cpu::TIERCEL_ISA
