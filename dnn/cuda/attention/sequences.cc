// PackedAttention, PagedAttention and AppendPages. Offsets, lengths and tables stay on the device,
// so one plan and one graph serve any sequences of that many tokens.

#include <algorithm>
#include <bit>

#include "dnn/cuda/attention/sequence_params.h"
#include "dnn/cuda/jit/launch.h"

namespace tiercel::cuda::attention {
namespace {

constexpr int kMaxMmaHeadSize = 256;  // A warp's queries and results then fill its registers.
constexpr int kMaxHeadSize = 1024;
constexpr int kBlockWarps = kBlockThreads / kWarpSize;
// A multiprocessor needs about so many blocks with loads in flight to draw its share from memory.
constexpr int kBlocksPerMultiprocessor = 4;
// A warp that fetches its own tiles waits for each, so more are better spread over the whole GPU.
constexpr int kMostWarpTiles = 4;

// Where a step has its operands; -1 for those that it lacks.
struct Places {
  int queries;
  int keys;  // The values follow.
  int pages;
  int offsets;  // With pages, the lengths and the table follow.
};

Places PlacesOf(const Problem& problem) {
  if (IdOf(problem.op()) == PackedAttentionOp::kId) return {0, 1, -1, 3};
  return IdOf(problem.op()) == PagedAttentionOp::kId ? Places{0, -1, 1, 2} : Places{-1, 1, 0, 3};
}

// A step in the terms of sequence_params.h.
class SequenceStep {
 public:
  explicit SequenceStep(Problem& problem)
      : problem_(problem),
        device_(problem.device<CudaDevice>()),
        places_(PlacesOf(problem)),
        rows_(problem.input(places_.queries >= 0 ? places_.queries : places_.keys).shape),
        key_heads_(problem.input(is_paged() ? places_.pages : places_.keys).shape[1]),
        sequences_(problem.input(places_.offsets).shape[0] - 1) {
    if (const auto* packed = std::get_if<PackedAttentionOp>(&problem.op())) {
      scoring_ = packed->scoring;
      causal_ = packed->causal;
    } else if (const auto* paged = std::get_if<PagedAttentionOp>(&problem.op())) {
      scoring_ = paged->scoring;
    }
    if (!is_paged()) return;
    pages_ = problem.input(places_.pages).shape[0];
    page_size_ = problem.input(places_.pages).shape[3];
    table_width_ = problem.input(places_.offsets + 2).shape[1];
  }

  const char* WhyUnsupported() const {
    bool served = IsServed(problem_.output().type, device_);
    for (int i = 0; i < places_.offsets; ++i) served &= IsServed(problem_.input(i).type, device_);
    if (!served) return "an unsupported type";
    if (head_size() > kMaxHeadSize) return "heads of more than 1024";
    const bool fits = std::max({rows_[0] * rows_[1], rows_[1] * head_size(), sequences_, pages_,
                                table_width_, 2 * page_size_ * head_size()}) <= kMaxSize &&
                      table_width_ * page_size_ <= kMaxSize;
    return fits ? nullptr : "a tensor too large for the kernel's indices";
  }

  Prepared PrepareAppend() {
    if (!problem_.output().IsDense()) return Decline("pages with gaps");
    const int width = head_size() % 8 == 0 && problem_.outputs()[0].alignment >= 16 &&
                              HasRows(1, 8) && HasRows(2, 8)
                          ? 8
                          : 1;
    const LaunchConfig config = {
        .grid = {CeilDiv(std::max<int64_t>(rows_[0], 1), kAppendedTokens),
                 1 + CeilDiv(key_heads_ * head_size() / width, kBlockThreads / kAppendedTokens)},
        .block = {kBlockThreads}};
    if (const char* reason = WhyLaunchUnsupported(config, device_.limits())) return Decline(reason);
    RequireRows(1, problem_.input(1).type, 1);
    RequireRows(2, problem_.input(2).type, 1);
    KernelBuilder builder;
    builder.Type("Key", problem_.input(1).type);
    builder.Type("Value", problem_.input(2).type);
    builder.Constant("kHeadSize", head_size());
    builder.Constant("kWidth", width);
    builder.Constant("kPaged", 1);
    TIERCEL_ASSIGN(const Function* function,
                   builder.Compile(device_, "attention/append_pages.cuh", "append_pages"));
    return problem_.NewKernel<BoundKernel<SequenceParams>>(function, config, FirstInputs(6),
                                                           Params(1));
  }

  Prepared PrepareTokens() {
    if (const char* reason = WhyTilesUnsupported()) return Decline(reason);
    if (group() > kTileRows / kTileWarps) return Decline("more than 16 heads for a key head");
    // All clusters should run at once, beside the kernels that wait for them.
    const DeviceLimits& limits = device_.limits();
    const int64_t clusters = rows_[0] * key_heads_;
    if (clusters > limits.multiprocessors) return Decline("many tokens");
    const int64_t pages = std::min<int64_t>(table_width_, window() / kPageKeys + 2);
    const auto blocks = static_cast<int64_t>(std::bit_floor<uint64_t>(
        std::clamp<int64_t>(std::min(limits.multiprocessors / clusters, pages), 1,
                            std::min(limits.max_cluster_blocks, kMostTokenBlocks))));
    const int64_t spread = std::min<int64_t>(limits.multiprocessors / clusters, kMaxSplits);
    const bool splits = spread > blocks &&
                        pages * kPageKeys > blocks * kTokenWarps * kTokenTileKeys * kMostWarpTiles;
    const TokenLayout layout = {head_size(), static_cast<int>(group())};
    const LaunchConfig config = {.grid = {splits ? spread : blocks, key_heads_, rows_[0]},
                                 .block = {kTokenWarps * kWarpSize},
                                 .cluster = {splits ? 1 : blocks},
                                 .dynamic_shared_bytes = layout.bytes()};
    return PrepareTiled(config, splits ? spread : 1, layout.tile(),
                        "attention/sm90_paged_token.cuh", "paged_token");
  }

  Prepared PrepareMma() { return PrepareBlocksOfRows(false); }

  Prepared PrepareWgmma() {
    if (head_size() % 64 != 0) return Decline("a head size that is not a multiple of 64");
    // All four warps of a block compute, whether or not they have rows.
    if (rows_[0] * group() < sequences_ * (kTileRows / 4))
      return Decline("few rows for a sequence");
    return PrepareBlocksOfRows(true);
  }

  Prepared PrepareSimt() {
    const int width = !is_paged() && head_size() % 4 == 0 ? 4 : 1;
    if (!is_paged()) {
      RequireRows(1, problem_.input(1).type, width);
      RequireRows(2, problem_.input(2).type, 1);
    }
    const int64_t splits = Splits(WarpBlocks());
    KernelBuilder builder;
    builder.Constant("kWidth", width);
    return PrepareAttention({.grid = {WarpBlocks(), 1, splits}, .block = {kBlockThreads}}, splits,
                            builder, "attention/sequence_simt.cuh", "sequence_simt");
  }

 private:
  // The second launch is left out if the keys are not split.
  struct AttentionKernel final : BoundKernel<SequenceParams> {
    using BoundKernel::BoundKernel;

    Status Run(const RunArgs& args) override {
      TIERCEL_TRY(BoundKernel::Run(args));
      if (params().splits == 1) return {};
      return CudaStream::Of(args).Launch(*merge, merge_config, Resolve({}, args), params());
    }

    const Function* merge = nullptr;
    LaunchConfig merge_config;
  };

  bool is_paged() const { return places_.pages >= 0; }
  int head_size() const { return static_cast<int>(std::min(rows_[2], kMaxSize)); }
  int64_t group() const { return rows_[1] / key_heads_; }
  int64_t window() const {
    return scoring_.window == 0 || scoring_.window > kMaxSize ? kMaxSize : scoring_.window;
  }
  // With a warp for each head of each token.
  int64_t WarpBlocks() const { return CeilDiv(rows_[0] * rows_[1], kBlockWarps); }

  const char* WhyTilesUnsupported() const {
    if (!IsHalfWidth(problem_.ComputeType(0))) return "float32";
    if (head_size() > kMaxMmaHeadSize || head_size() % (is_paged() ? 16 : 8) != 0)
      return "an unsupported head size";
    return is_paged() && page_size_ != kPageKeys ? "pages of other than 64 tokens" : nullptr;
  }

  // A decoder's few rows would leave a long context to a few multiprocessors. Merging costs about
  // what two more pages do.
  int64_t Splits(int64_t blocks) const {
    const int64_t wanted = kBlocksPerMultiprocessor * device_.limits().multiprocessors;
    const int64_t useful = table_width_ * page_size_ / (2 * kPageKeys);
    return std::clamp<int64_t>(std::min(wanted / std::max<int64_t>(blocks, 1), useful), 1,
                               kMaxSplits);
  }

  bool HasRows(int input, int elements) const {
    const Operand& operand = problem_.inputs()[input];
    return HasAlignedRows(operand, elements * static_cast<int64_t>(SizeOf(operand.desc.type)));
  }

  // Of that type, with heads that start at multiples of `elements`.
  void RequireRows(int input, DType type, int elements) const {
    if (problem_.input(input).type != type || !HasRows(input, elements))
      problem_.RequireInput(input, type);
  }

  TokenStrides StridesOf(int input) const {
    if (input < 0) return {};
    const TensorDesc& desc = problem_.input(input);
    return {desc.shape[0] > 1 ? desc.strides[0] : 0, desc.shape[1] > 1 ? desc.strides[1] : 0};
  }

  // Also asks for dense indices.
  SequenceParams Params(int64_t splits) const {
    for (int i = places_.offsets; i < problem_.input_count(); ++i) {
      if (!problem_.input(i).IsDense()) problem_.RequireInput(i);
    }
    const auto narrow = [](int64_t size) { return static_cast<int>(size); };
    return {.q = StridesOf(places_.queries),
            .k = StridesOf(places_.keys),
            .v = StridesOf(places_.keys >= 0 ? places_.keys + 1 : -1),
            .tokens = narrow(rows_[0]),
            .sequences = narrow(sequences_),
            .key_heads = narrow(key_heads_),
            .table_width = narrow(table_width_),
            .pages = narrow(pages_),
            .page_size = narrow(page_size_),
            .window = narrow(window()),
            .scale = scoring_.scale,
            .soft_cap = scoring_.soft_cap,
            .splits = narrow(splits)};
  }

  // Each kernel is compiled for no length and no count, so a new one needs no new kernel.
  void DescribeOutput(KernelBuilder& builder) const {
    builder.Type("Output", problem_.output().type);
    builder.Constant("kGroup", group());
    builder.Constant("kHeadSize", head_size());
  }

  Prepared PrepareBlocksOfRows(bool on_warp_groups) {
    if (const char* reason = WhyTilesUnsupported()) return Decline(reason);
    for (int i = 1; !is_paged() && i <= 2; ++i) RequireRows(i, problem_.ComputeType(0), 8);
    const int64_t blocks = rows_[0] * group() / kTileRows + sequences_;
    const int64_t splits = Splits(blocks * key_heads_);
    const TileLayout tile = {head_size(), kPageKeys, is_paged(), on_warp_groups};
    const LaunchConfig config = {
        .grid = {(blocks + 1) * key_heads_, 1, splits},
        .block = {kTileWarps * kWarpSize},
        .dynamic_shared_bytes =
            2 * tile.bytes() + (on_warp_groups ? 2 * kTileRows * head_size() : 0)};
    return PrepareTiled(config, splits, tile, "attention/sequence_mma.cuh", "sequence_mma");
  }

  Prepared PrepareTiled(const LaunchConfig& config, int64_t splits, const TileLayout& tile,
                        const char* file, const char* name) {
    RequireRows(0, problem_.input(0).type, 2);
    KernelBuilder builder;
    builder.Constant("kKeys", tile.keys);
    builder.Constant("kOnWarpGroups", tile.is_swizzled);
    return PrepareAttention(config, splits, builder, file, name);
  }

  Prepared PrepareAttention(const LaunchConfig& config, int64_t splits, KernelBuilder& builder,
                            const char* file, const char* name) {
    if (const char* reason = WhyLaunchUnsupported(config, device_.limits())) return Decline(reason);
    RequireRows(0, problem_.input(0).type, 1);
    if (is_paged()) problem_.RequireInput(1);
    problem_.RequireOutput(0, problem_.output().type);
    InputBindings bindings = FirstInputs(is_paged() ? 2 : 4);
    for (int i = 1; is_paged() && i < 5; ++i) bindings.push_back({i});
    DescribeOutput(builder);
    builder.Type("Query", problem_.input(0).type);
    builder.Type("Key", problem_.input(1).type);
    builder.Type("Value", problem_.input(bindings[2].index).type);
    builder.Constant("kPaged", is_paged());
    builder.Constant("kCausal", causal_);
    builder.Constant("kCaps", scoring_.soft_cap != 0);
    TIERCEL_ASSIGN(const Function* function, builder.Compile(device_, file, name));
    Prepared prepared =
        problem_.NewKernel<AttentionKernel>(function, config, bindings, Params(splits));
    if (prepared.kernel == nullptr || !is_paged()) return prepared;

    // It is compiled even if this step has no need of it, so that no later one has to wait.
    auto& kernel = *static_cast<AttentionKernel*>(prepared.kernel);
    KernelBuilder merging;
    DescribeOutput(merging);
    TIERCEL_ASSIGN(kernel.merge,
                   merging.Compile(device_, "attention/sequence_merge.cuh", "sequence_merge"));
    kernel.merge_config = {.grid = {WarpBlocks()}, .block = {kBlockThreads}};
    if (splits > 1) {
      prepared.workspace_bytes =
          splits * rows_[0] * rows_[1] * PartialSize(head_size()) * sizeof(float);
    }
    return prepared;
  }

  Problem& problem_;
  CudaDevice& device_;
  Places places_;
  Dims rows_;  // The shape of the queries, or else of the keys.
  int64_t key_heads_;
  int64_t sequences_;
  int64_t pages_ = 0;
  int64_t page_size_ = 0;
  int64_t table_width_ = 0;
  Scoring scoring_;
  bool causal_ = true;
};

template <Prepared (SequenceStep::*kPrepare)()>
Prepared PrepareBy(Problem& problem) {
  SequenceStep step(problem);
  if (const char* reason = step.WhyUnsupported()) return Decline(reason);
  return (step.*kPrepare)();
}

}  // namespace

Prepared PreparePagedTokens(Problem& problem) {
  return PrepareBy<&SequenceStep::PrepareTokens>(problem);
}
Prepared PrepareSequenceWgmma(Problem& problem) {
  return PrepareBy<&SequenceStep::PrepareWgmma>(problem);
}
Prepared PrepareSequenceMma(Problem& problem) {
  return PrepareBy<&SequenceStep::PrepareMma>(problem);
}
Prepared PrepareSequenceSimt(Problem& problem) {
  return PrepareBy<&SequenceStep::PrepareSimt>(problem);
}
Prepared PrepareAppendPages(Problem& problem) {
  return PrepareBy<&SequenceStep::PrepareAppend>(problem);
}

}  // namespace tiercel::cuda::attention
