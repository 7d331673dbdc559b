/* Tiercel's converter: a source model in, a .tier file or its bytes out. The conventions are those
 * of tiercel.h, whose library also reads and frees the errors. Any thread may call. */
#ifndef TIERCEL_TIERCEL_CONVERT_H_
#define TIERCEL_TIERCEL_CONVERT_H_

#include "tiercel/tiercel.h"

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN: C has no `using`, and its names follow C's conventions. */

/* Something that keeps a model from being converted. Valid during the call that receives it. */
typedef struct tiercel_blocker {
  tiercel_code code;
  const char* node; /* Or, with an empty `op`, one of the model's inputs or outputs. */
  const char* op;
  int64_t version;           /* The opset. */
  const char* const* inputs; /* Each with its type and shape. */
  size_t input_count;
  const char* reason;
  /* Zero if the node reads a guess at an earlier blocker's output, which may be all that is wrong.
   */
  int32_t is_certain;
} tiercel_blocker;

typedef struct tiercel_convert_options {
  size_t struct_size;
  /* "fp32" (the default), "tf32", "fp16" or "bf16": the file's default precision, and the type
   * that its float32 weights are stored in. */
  const char* precision;
  /* Nonzero keeps the imported graph, with no rewrite beyond what running it needs. */
  int32_t skip_optimization;
  /* Nonzero turns each input that has a default into that constant. A model that lists its weights
   * among its inputs is far faster so. */
  int32_t freeze_defaults;
  /* The node types, such as "com.example.Warp", that the caller will register on loading. */
  const char* const* custom_operators;
  size_t custom_operator_count;
  /* Source nodes whose steps compute in fp32 under any precision. The file records that. */
  const char* const* fp32_nodes;
  size_t fp32_node_count;
  /* The optimizer's rewrites to leave out, by name. */
  const char* const* disabled_rewrites;
  size_t disabled_rewrite_count;
  /* Nonzero ends the rewriting after so many, for bisecting. Their order is always the same. */
  size_t rewrite_limit;
  /* Told of each rewrite that was made, in order. */
  void (*on_rewrite)(void* context, const char* name);
  /* Told of every node that cannot be converted, before the call fails with the first. */
  void (*on_blocker)(void* context, const tiercel_blocker* blocker);
  void* context;
  /* Nonzero reads an ONNX opset that is newer than the newest known as that one, though what its
   * operators compute may have changed. By default it is refused. */
  int64_t allow_newer_opsets;
  /* Nonzero makes an encoder compute only the tokens that its attention mask keeps. Its outputs at
   * padded positions are then zero. Any other model is refused. */
  int64_t skip_padding;
} tiercel_convert_options;

/* The contents of a .tier file, aligned for tiercel_model_load_memory. */
typedef struct tiercel_bytes tiercel_bytes;

/* Writes `target_path` atomically: after a failure it is as it was. An existing file is replaced
 * only if it is a .tier file or empty, and no part of the source. `options` may be NULL. */
TIERCEL_FALLIBLE tiercel_convert_file(const char* source_path, const char* target_path,
                                      const tiercel_convert_options* options);

/* A result of 2 MiB or more is kept in a file with no name in $TMPDIR, or /tmp, if one fits. */
TIERCEL_FALLIBLE tiercel_convert_file_to_bytes(const char* source_path,
                                               const tiercel_convert_options* options,
                                               tiercel_bytes** out);

/* A model that keeps its weights in other files is refused: there is no folder to look in. */
TIERCEL_FALLIBLE tiercel_convert_memory(const void* data, size_t size,
                                        const tiercel_convert_options* options,
                                        tiercel_bytes** out);

/* The test cases that a MegEngine file carries, as a model with no inputs. Its outputs are named
 * "CASE/input/NAME", "CASE/output/NAME" and "CASE/tolerance/NAME", with cases counted from 0. An
 * output's tolerance bounds |a - b| / max(min(|a|, |b|), 1). A file with no cases is an error. */
TIERCEL_FALLIBLE tiercel_convert_test_cases(const char* source_path, tiercel_bytes** out);

/* A tokenizer.json, or a folder's tokenizer with its chat template, as a model that computes
 * nothing, for tiercel_tokenizer_create. No weights are read. */
TIERCEL_FALLIBLE tiercel_convert_tokenizer(const char* source_path, tiercel_bytes** out);

TIERCEL_API const void* tiercel_bytes_data(const tiercel_bytes* bytes);
TIERCEL_API size_t tiercel_bytes_size(const tiercel_bytes* bytes);
/* The file that holds the bytes, or -1. Loading it with tiercel_model_load_descriptor takes less
 * memory than loading the bytes. tiercel_bytes_free closes it. */
TIERCEL_API int tiercel_bytes_descriptor(const tiercel_bytes* bytes);
TIERCEL_API void tiercel_bytes_free(tiercel_bytes* bytes);

/* NOLINTEND */
#ifdef __cplusplus
}
#endif

#endif /* TIERCEL_TIERCEL_CONVERT_H_ */
