#include "serialization/lowering/paged_ports.h"

namespace tiercel::lowering {
namespace {

// One tile of keys on a GPU, and four vectors of them under AVX-512.
constexpr int64_t kPageSize = 64;

Tensor AddInput(Emitter& emit, const std::string& name, DType type,
                const std::vector<graph::DeclaredDim>& dims) {
  return emit.Wrap(emit.builder().graph().AddInput(name, type, dims));
}

}  // namespace

PagedPorts::PagedPorts(Emitter& emit)
    : ids_(AddInput(emit, "input_ids", DType::kInt32, {{.name = "tokens"}})),
      positions_(AddInput(emit, "positions", DType::kInt32, {{.name = "tokens"}})),
      offsets_(AddInput(emit, "query_offsets", DType::kInt32, {{.name = "sequences + 1"}})),
      lengths_(AddInput(emit, "lengths", DType::kInt32, {{.name = "sequences"}})),
      page_table_(AddInput(emit, "page_table", DType::kInt32,
                           {{.name = "sequences"}, {.name = "max_pages"}})),
      logit_rows_(AddInput(emit, "logit_rows", DType::kInt32, {{.name = "rows"}})) {
  emit.builder().graph().symbols().RequireEqual(positions_.value()->shape()[0],
                                                ids_.value()->shape()[0], graph::kMainScope);
}

Tensor PagedPorts::Attend(Tensor q, Tensor k, Tensor v, const Scoring& scoring) {
  Emitter& emit = q.emit();
  Tensor pages = AddInput(
      emit, "kv_pages." + std::to_string(layers_++), DType::kFloat16,
      {{.name = "pages"}, {k.FixedDim(1), ""}, {2, ""}, {kPageSize, ""}, {k.FixedDim(2), ""}});
  pages = emit.Add(AppendPagesOp{}, {pages, k, v, offsets_, lengths_, page_table_});
  return emit.Add(PagedAttentionOp{scoring}, {q, pages, offsets_, lengths_, page_table_});
}

void PagedPorts::Finish(Tensor logits, int64_t context_length) const {
  graph::Graph& graph = logits.emit().builder().graph();
  graph.AddOutput("logits", logits.value(), {"rows", ""});
  graph.metadata.emplace_back("kv_page_size", std::to_string(kPageSize));
  graph.metadata.emplace_back("context_length", std::to_string(context_length));
}

}  // namespace tiercel::lowering
