/* Tiercel's quantizer, a part of the converter's library: a float model in, a .tier file with
 * integer weights out. The conventions are those of tiercel.h.
 *
 *   create -> calibrate and add_test_sample, for each sample -> finish -> write
 *
 * It measures the error on samples that calibration has not seen, and leaves the lossiest steps in
 * float until no output's is over `max_error`. If it cannot, it fails and writes nothing.
 *
 * One thread at a time may use a quantizer. A call that fails leaves it as it was. */
#ifndef TIERCEL_TIERCEL_QUANTIZE_H_
#define TIERCEL_TIERCEL_QUANTIZE_H_

#include "tiercel/tiercel.h"

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN: C has no `using`, and its names follow C's conventions. */

typedef struct tiercel_quantizer tiercel_quantizer;

typedef struct tiercel_quantize_options {
  size_t struct_size;
  /* "static-int8" (the default): 8-bit MatMul and Conv, with input ranges taken from samples.
   * "dynamic-int8": 8-bit MatMul, with those ranges found in each run.
   * "int4": MatMul with 4-bit weights. */
  const char* method;
  /* Source nodes to leave in float, by name or by shell pattern. Each must match some step. */
  const char* const* float_nodes;
  size_t float_node_count;
  /* As in tiercel_convert_options, for what stays in float. */
  const char* precision;
  int64_t freeze_defaults;
  /* For "int4": how many weights share a scale. A multiple of 16; the default is 32, or 64 in a
   * language model from a Hugging Face folder. */
  int32_t block_size;
  /* CPU threads that run the samples. The default is one for each core. */
  int32_t threads;
  /* The budget: under 1, or INFINITY for none. The default is 0.1, and for "int4" 0.3 if there are
   * samples to measure on. With none, a budget is held on synthetic inputs. */
  double max_error;
  /* As in tiercel_convert_options. */
  int64_t allow_newer_opsets;
} tiercel_quantize_options;

/* Reads an ONNX or MegEngine file. Later calls read it again, and fail if it has changed. A model
 * with nothing that the method could quantize is an error. `options` may be NULL. */
TIERCEL_FALLIBLE tiercel_quantizer_create(const char* source_path,
                                          const tiercel_quantize_options* options,
                                          tiercel_quantizer** out);
TIERCEL_API void tiercel_quantizer_free(tiercel_quantizer* quantizer);

/* Runs the float model on one sample, and notes the ranges. Only "static-int8" takes samples, and
 * it needs at least one. The inputs are as for tiercel_session_run: on the host, and here finite.
 * If no test sample is added, one in four, up to 32, serve as those instead; of a lone sample, half
 * of its batch does, or if it has none the sample itself: see `seen_sample_count`. */
TIERCEL_FALLIBLE tiercel_quantizer_calibrate(tiercel_quantizer* quantizer,
                                             const char* const* input_names,
                                             const tiercel_tensor* const* inputs,
                                             size_t input_count);

/* Keeps a copy of a sample to measure the error on. Of more than 1,024, or than 512 MiB with their
 * outputs, an even spread is kept. */
TIERCEL_FALLIBLE tiercel_quantizer_add_test_sample(tiercel_quantizer* quantizer,
                                                   const char* const* input_names,
                                                   const tiercel_tensor* const* inputs,
                                                   size_t input_count);

/* Makes the quantized model. `report`, unless NULL, is told how far that is, and returns nonzero to
 * end it with TIERCEL_CANCELLED. Its count starts again if steps have to be left in float. */
TIERCEL_FALLIBLE tiercel_quantizer_finish(tiercel_quantizer* quantizer,
                                          int (*report)(void* context, size_t done, size_t total),
                                          void* context);

/* After finishing, runs both models on one more sample. The outputs' errors are from then on those
 * on the samples compared. */
TIERCEL_FALLIBLE tiercel_quantizer_compare(tiercel_quantizer* quantizer,
                                           const char* const* input_names,
                                           const tiercel_tensor* const* inputs, size_t input_count);

/* Writes `target_path` as tiercel_convert_file does. If the samples compared have put the error
 * over the budget, it first leaves more steps in float. */
TIERCEL_FALLIBLE tiercel_quantizer_write(tiercel_quantizer* quantizer, const char* target_path);

/* ---- What finishing and comparing found. Errors are relative L2 errors. ---- */

typedef struct tiercel_quantized_summary {
  double max_error;   /* The budget. */
  double first_error; /* The worst output's before any step was left in float for it, or NaN. */
  size_t calibration_sample_count;
  size_t test_sample_count; /* Those that the outputs' errors were measured on. */
  size_t seen_sample_count; /* Those of them that also calibrated, which flatters the errors. */
} tiercel_quantized_summary;

/* A MatMul or Conv, an attention, or a look-up in an embedding table. */
typedef struct tiercel_quantized_step {
  const char* name;   /* Of the source model's node. */
  const char* op;     /* The core operator, such as "Conv". */
  const char* type;   /* Of its weights now, such as "int8", "int4" or "float32". */
  const char* reason; /* Why it was left as it was, or "" if it was quantized. */
  int64_t weight_count;
  double weight_error;
  double input_error; /* Estimated from the calibration samples; 0 without them. */
  /* If it was left in float for the budget, about the error that it alone would cause. Else 0. */
  double output_error;
} tiercel_quantized_step;

/* An output of floats, or one of another type unless float outputs show the errors of all its
 * steps. Its error is that of its finite floats, plus the share of its elements that differ
 * otherwise: integers, infinities, and items that one model lacks. */
typedef struct tiercel_quantized_output {
  const char* name;
  size_t sample_count; /* The test samples on which both models gave it the same shape. */
  double error;        /* Over all test samples; NaN if nothing was compared. */
} tiercel_quantized_output;

/* Valid until the quantizer is freed. NULL before finishing. */
TIERCEL_API const tiercel_quantized_summary* tiercel_quantizer_summary(
    const tiercel_quantizer* quantizer);

/* In the model's order, and valid until the quantizer is freed. NULL if the index is out of range,
 * as every index is before finishing. */
TIERCEL_API const tiercel_quantized_step* tiercel_quantizer_step(const tiercel_quantizer* quantizer,
                                                                 size_t index);
TIERCEL_API const tiercel_quantized_output* tiercel_quantizer_output(
    const tiercel_quantizer* quantizer, size_t index);

/* NOLINTEND */
#ifdef __cplusplus
}
#endif

#endif /* TIERCEL_TIERCEL_QUANTIZE_H_ */
