#include <new>

#include "lite/c_error.h"
#include "text/encoder/embedder.h"
#include "text/encoder/reranker.h"
#include "tiercel/tiercel_text.h"

struct tiercel_embedder : tiercel::text::Embedder {};
struct tiercel_reranker : tiercel::text::Reranker {};

namespace tiercel::text {
namespace {

template <class Handle>
Status Create(const tiercel_model* model, const tiercel_encoder_options* options, Handle** out) {
  TIERCEL_TRY(RequireArgument(out, "out"));
  auto* handle = new (std::nothrow) Handle();
  if (handle == nullptr) return Error(StatusCode::kOutOfMemory, "out of host memory");
  Status opened = handle->Open(model, options);
  if (opened.ok()) {
    *out = handle;
  } else {
    delete handle;
  }
  return opened;
}

Status Embed(tiercel_embedder* embedder, const tiercel_text* texts, size_t count,
             const char* prompt_name, float* vectors, size_t* token_counts) {
  TIERCEL_TRY(RequireArgument(embedder, "embedder"));
  if (count != 0) {
    TIERCEL_TRY(RequireArgument(texts, "texts"));
    TIERCEL_TRY(RequireArgument(vectors, "vectors"));
  }
  return embedder->Embed({texts, count}, prompt_name, vectors, token_counts);
}

Status Score(tiercel_reranker* reranker, const tiercel_text* queries, const tiercel_text* passages,
             size_t count, float* scores, size_t* token_counts) {
  TIERCEL_TRY(RequireArgument(reranker, "reranker"));
  if (count != 0) {
    TIERCEL_TRY(RequireArgument(queries, "queries"));
    TIERCEL_TRY(RequireArgument(passages, "passages"));
    TIERCEL_TRY(RequireArgument(scores, "scores"));
  }
  return reranker->Score({queries, count}, passages, scores, token_counts);
}

}  // namespace
}  // namespace tiercel::text

using tiercel::ToCError;
namespace text = tiercel::text;

tiercel_error* tiercel_embedder_create(const tiercel_model* model,
                                       const tiercel_encoder_options* options,
                                       tiercel_embedder** out) {
  return ToCError(text::Create(model, options, out));
}

void tiercel_embedder_free(tiercel_embedder* embedder) { delete embedder; }

size_t tiercel_embedder_dimensions(const tiercel_embedder* embedder) {
  return embedder != nullptr ? embedder->dimensions() : 0;
}

tiercel_error* tiercel_embedder_embed(tiercel_embedder* embedder, const tiercel_text* texts,
                                      size_t count, const char* prompt_name, float* vectors,
                                      size_t* token_counts) {
  return ToCError(text::Embed(embedder, texts, count, prompt_name, vectors, token_counts));
}

tiercel_error* tiercel_reranker_create(const tiercel_model* model,
                                       const tiercel_encoder_options* options,
                                       tiercel_reranker** out) {
  return ToCError(text::Create(model, options, out));
}

void tiercel_reranker_free(tiercel_reranker* reranker) { delete reranker; }

tiercel_error* tiercel_reranker_score(tiercel_reranker* reranker, const tiercel_text* queries,
                                      const tiercel_text* passages, size_t count, float* scores,
                                      size_t* token_counts) {
  return ToCError(text::Score(reranker, queries, passages, count, scores, token_counts));
}
