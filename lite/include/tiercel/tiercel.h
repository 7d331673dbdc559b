/* Tiercel's runtime: loads a .tier file and runs it.
 *
 * A Model is immutable, owns the weights and may be shared between threads. A Session holds one
 * caller's arena and plans, and is used by one thread at a time. A Tensor carries data in or out.
 *
 * A call that can fail returns NULL, or an error that the caller frees; it then leaves its `out`
 * argument alone and every object usable. Each free function accepts NULL. Objects may be freed in
 * any order: Sessions and GPU Tensors keep their Model alive. Strings are UTF-8.
 *
 * Structs may gain members at their end. The caller's begin with their own size, and zero is each
 * member's default; the library's are only ever handed out by pointer. */
#ifndef TIERCEL_TIERCEL_H_
#define TIERCEL_TIERCEL_H_

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define TIERCEL_API __attribute__((visibility("default")))
#define TIERCEL_MUST_USE __attribute__((warn_unused_result))
#else
#define TIERCEL_API
#define TIERCEL_MUST_USE
#endif
#define TIERCEL_FALLIBLE TIERCEL_API TIERCEL_MUST_USE tiercel_error*

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN: C has no `using`, and its names and enums follow C's conventions. */

typedef struct tiercel_error tiercel_error;
typedef struct tiercel_model tiercel_model;
typedef struct tiercel_session tiercel_session;
typedef struct tiercel_tensor tiercel_tensor;

/* "major.minor.patch" */
TIERCEL_API const char* tiercel_version(void);

/* ---- Errors ---- */

typedef int32_t tiercel_code;
enum {
  TIERCEL_OK = 0,
  TIERCEL_INVALID_ARGUMENT = 1, /* An option, an input or a buffer is wrong. */
  TIERCEL_INVALID_MODEL = 2,    /* The file is damaged, foreign or breaks its specification. */
  TIERCEL_UNSUPPORTED = 3,      /* Valid, but this build or device cannot run it. */
  TIERCEL_IO_ERROR = 4,
  TIERCEL_OUT_OF_MEMORY = 5,
  TIERCEL_DEVICE_ERROR = 6, /* A GPU, its driver or one of its libraries is missing or failed. */
  TIERCEL_INTERNAL_ERROR = 7
};

TIERCEL_API tiercel_code tiercel_error_code(const tiercel_error* error);
/* Valid until the error is freed. */
TIERCEL_API const char* tiercel_error_message(const tiercel_error* error);
TIERCEL_API void tiercel_error_free(tiercel_error* error);

/* ---- Element types, numbered as in ONNX ---- */

typedef int32_t tiercel_dtype;
enum {
  TIERCEL_FLOAT32 = 1,
  TIERCEL_UINT8 = 2,
  TIERCEL_INT8 = 3,
  TIERCEL_UINT16 = 4,
  TIERCEL_INT16 = 5,
  TIERCEL_INT32 = 6,
  TIERCEL_INT64 = 7,
  TIERCEL_BOOL = 9,
  TIERCEL_FLOAT16 = 10,
  TIERCEL_FLOAT64 = 11,
  TIERCEL_UINT32 = 12,
  TIERCEL_UINT64 = 13,
  TIERCEL_BFLOAT16 = 16
};

/* Bytes per element, or 0 if `type` names none. */
TIERCEL_API size_t tiercel_dtype_size(tiercel_dtype type);
/* NumPy's spelling, such as "float32". */
TIERCEL_API const char* tiercel_dtype_name(tiercel_dtype type);

/* ---- Models ---- */

/* Both functions may be called from any thread, until the Model, its Sessions and their outputs are
 * freed. `allocate` returns memory aligned to 64 bytes, or NULL. */
typedef struct tiercel_allocator {
  void* context;
  void* (*allocate)(void* context, size_t bytes);
  void (*free)(void* context, void* block, size_t bytes);
} tiercel_allocator;

typedef struct tiercel_model_options {
  size_t struct_size;
  /* "cpu" (the default), "cuda" or "cuda:N". A device that is not there is an error. */
  const char* device;
  /* How float32 arithmetic is done: "fp32", "tf32", "fp16" or "bf16". The default is the file's.
   * Inputs and outputs keep their stated types. A precision that the device lacks is an error. */
  const char* precision;
  /* CPU threads that a run may use, the caller's included. The default is one for each core. */
  int32_t threads;
  /* Nonzero reads every weight on loading and compares its checksum. The graph always is. */
  int32_t verify_weights;
  /* Supplies the host memory of the Model, its Sessions and their outputs. Copied. */
  const tiercel_allocator* allocator;
  /* The most bytes of that memory to hold at once. The mapped file does not count. */
  size_t host_memory_limit;
} tiercel_model_options;

/* Whether a file that begins with these bytes claims to be a .tier file. 8 bytes are enough. */
TIERCEL_API int tiercel_is_tier_data(const void* data, size_t size);

/* Maps the file, which must not be overwritten in place while the Model lives; replacing it by
 * rename is safe. `options` may be NULL. */
TIERCEL_FALLIBLE tiercel_model_load(const char* path, const tiercel_model_options* options,
                                    tiercel_model** out);

/* Uses `data` in place if it is aligned to 64 bytes, and otherwise copies it. `release`, unless
 * NULL, is called exactly once with `release_context` when the data is no longer needed, even if
 * this call fails. Without it, keep the data until the Model and all that keeps it alive are freed.
 */
TIERCEL_FALLIBLE tiercel_model_load_memory(const void* data, size_t size,
                                           void (*release)(void* context), void* release_context,
                                           const tiercel_model_options* options,
                                           tiercel_model** out);

TIERCEL_API void tiercel_model_free(tiercel_model* model);

/* "cpu" or "cuda:N"; "fp32" and so on. These and the descriptions below live as long as the Model.
 */
TIERCEL_API const char* tiercel_model_device(const tiercel_model* model);
TIERCEL_API const char* tiercel_model_precision(const tiercel_model* model);

typedef struct tiercel_value_info {
  const char* name;
  tiercel_dtype type;
  int32_t rank;                 /* -1 if it is not fixed. */
  const int64_t* shape;         /* -1 for a dimension that is not fixed. */
  const char* const* dim_names; /* Such a dimension's name, or "". */
} tiercel_value_info;

TIERCEL_API size_t tiercel_model_input_count(const tiercel_model* model);
TIERCEL_API size_t tiercel_model_output_count(const tiercel_model* model);
/* NULL if the index is out of range. */
TIERCEL_API const tiercel_value_info* tiercel_model_input(const tiercel_model* model, size_t index);
TIERCEL_API const tiercel_value_info* tiercel_model_output(const tiercel_model* model,
                                                           size_t index);

/* ---- Tensors ---- */

/* A dense tensor that owns uninitialised host memory. */
TIERCEL_FALLIBLE tiercel_tensor_create(tiercel_dtype type, int32_t rank, const int64_t* shape,
                                       tiercel_tensor** out);

/* The same, in the memory of the Model's device. */
TIERCEL_FALLIBLE tiercel_tensor_create_on_device(const tiercel_model* model, tiercel_dtype type,
                                                 int32_t rank, const int64_t* shape,
                                                 tiercel_tensor** out);

/* A tensor over the caller's memory, which must outlive its uses. `data` is the address of element
 * [0, ..., 0], aligned to the element's size; 16 bytes spare a copy. `strides` count elements and
 * may be zero or negative; NULL means dense and row-major. `device` says where the memory is:
 * "cpu" (or NULL), "cuda" or "cuda:N". */
TIERCEL_FALLIBLE tiercel_tensor_wrap(void* data, tiercel_dtype type, int32_t rank,
                                     const int64_t* shape, const int64_t* strides,
                                     const char* device, tiercel_tensor** out);

TIERCEL_API void tiercel_tensor_free(tiercel_tensor* tensor);

/* The pointers are valid until the tensor is freed or next receives an output. */
TIERCEL_API tiercel_dtype tiercel_tensor_type(const tiercel_tensor* tensor);
TIERCEL_API int32_t tiercel_tensor_rank(const tiercel_tensor* tensor);
TIERCEL_API const int64_t* tiercel_tensor_shape(const tiercel_tensor* tensor);
TIERCEL_API const int64_t* tiercel_tensor_strides(const tiercel_tensor* tensor);
TIERCEL_API size_t tiercel_tensor_element_count(const tiercel_tensor* tensor);
TIERCEL_API void* tiercel_tensor_data(const tiercel_tensor* tensor);
TIERCEL_API const char* tiercel_tensor_device(const tiercel_tensor* tensor);

/* Copy all the elements of a dense tensor from or to host memory, and wait for that. `bytes` must
 * be exactly their size. A wrapped GPU tensor is refused: its owner has the means to copy it. */
TIERCEL_FALLIBLE tiercel_tensor_write(tiercel_tensor* tensor, const void* source, size_t bytes);
TIERCEL_FALLIBLE tiercel_tensor_read(const tiercel_tensor* tensor, void* target, size_t bytes);

/* ---- Sessions ---- */

typedef struct tiercel_session_options {
  size_t struct_size;
  /* How many plans to keep; there is one for each set of input shapes. The default is 64. */
  int32_t plan_cache_size;
  /* A cudaStream_t to queue the work on; pass cudaStreamLegacy for the default stream. Otherwise
   * the Session has a stream of its own, and GPU inputs must be complete before a run. */
  void* cuda_stream;
} tiercel_session_options;

/* `options` may be NULL. */
TIERCEL_FALLIBLE tiercel_session_create(const tiercel_model* model,
                                        const tiercel_session_options* options,
                                        tiercel_session** out);
TIERCEL_API void tiercel_session_free(tiercel_session* session);

/* Runs the model and waits for it. Either list of names may be NULL, which means the model's own
 * order. Every input must be given, on the host or on the Model's device; any outputs may be asked
 * for. Each entry of `outputs` is one of:
 *   NULL              receives a new host tensor, which the caller frees;
 *   an owning tensor  takes the output's type and shape, and grows if it has to;
 *   a wrapped tensor  must be dense and have the output's type and shape.
 * An output must not overlap an input or another output. A run that repeats earlier shapes, with no
 * NULL among its outputs, allocates nothing. After a failure the NULL entries are still NULL, and
 * the others hold no result. */
TIERCEL_FALLIBLE tiercel_session_run(tiercel_session* session, const char* const* input_names,
                                     const tiercel_tensor* const* inputs, size_t input_count,
                                     const char* const* output_names, tiercel_tensor** outputs,
                                     size_t output_count);

/* The same, but may return once the work is queued on a GPU. The outputs have their shapes at once.
 * All the tensors must stay alive, and the host must leave their data alone, until
 * tiercel_session_wait, which also reports what went wrong on the device. */
TIERCEL_FALLIBLE tiercel_session_enqueue(tiercel_session* session, const char* const* input_names,
                                         const tiercel_tensor* const* inputs, size_t input_count,
                                         const char* const* output_names, tiercel_tensor** outputs,
                                         size_t output_count);
TIERCEL_FALLIBLE tiercel_session_wait(tiercel_session* session);

/* ---- What the last run did ---- */

typedef struct tiercel_step_info {
  const char* name;   /* Of the source model's node. */
  const char* op;     /* The core operator, such as "Conv". */
  const char* kernel; /* The algorithm; those of the reference backend begin with "reference". */
  const char* device; /* Where it ran: "cpu" or "cuda:N". */
  tiercel_dtype type; /* Of its first output, as stored. */
  int32_t rank;
  const int64_t* shape;
  double milliseconds; /* Summed over the run; 0 unless profiling. */
} tiercel_step_info;

/* While on, runs time each step, which makes them slower. */
TIERCEL_API void tiercel_session_set_profiling(tiercel_session* session, int enabled);

/* The kernels of the last run, in order; those inside a loop appear once for each plan. A step is
 * valid until the next run, and NULL if the index is out of range. */
TIERCEL_API size_t tiercel_session_step_count(const tiercel_session* session);
TIERCEL_API const tiercel_step_info* tiercel_session_step(const tiercel_session* session,
                                                          size_t index);

/* The size of the Session's arena, which holds a run's intermediate tensors. */
TIERCEL_API size_t tiercel_session_arena_bytes(const tiercel_session* session);

/* NOLINTEND */
#ifdef __cplusplus
}
#endif

#endif /* TIERCEL_TIERCEL_H_ */
