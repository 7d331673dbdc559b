/* Tiercel's runtime: loads a .tier file and runs it.
 *
 * A Model is immutable, owns the weights and may be shared between threads. A Session holds one
 * caller's arena and plans, and is used by one thread at a time. A Tensor carries data in or out.
 *
 * A call that can fail returns NULL, or an error that the caller frees; it then leaves its `out`
 * argument alone and every object usable. Each free function accepts NULL. Objects may be freed in
 * any order: Sessions and GPU or pinned Tensors keep their Model alive. Strings are UTF-8.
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
typedef struct tiercel_call tiercel_call;
typedef struct tiercel_step_info tiercel_step_info;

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
  TIERCEL_INTERNAL_ERROR = 7,
  TIERCEL_CANCELLED = 8,
  TIERCEL_TIMED_OUT = 9
};

TIERCEL_API tiercel_code tiercel_error_code(const tiercel_error* error);
/* Valid until the error is freed. */
TIERCEL_API const char* tiercel_error_message(const tiercel_error* error);
TIERCEL_API void tiercel_error_free(tiercel_error* error);
/* For a custom operator to fail with. Copies the message, and never returns NULL. */
TIERCEL_API tiercel_error* tiercel_error_create(tiercel_code code, const char* message);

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
  TIERCEL_STRING = 8, /* An element is a `const char*`. Always on the host. */
  TIERCEL_BOOL = 9,
  TIERCEL_FLOAT16 = 10,
  TIERCEL_FLOAT64 = 11,
  TIERCEL_UINT32 = 12,
  TIERCEL_UINT64 = 13,
  TIERCEL_BFLOAT16 = 16,
  /* Each element of these takes a byte; one of fewer bits is in its low ones. */
  TIERCEL_FLOAT8_E4M3FN = 17,
  TIERCEL_FLOAT8_E4M3FNUZ = 18,
  TIERCEL_FLOAT8_E5M2 = 19,
  TIERCEL_FLOAT8_E5M2FNUZ = 20,
  TIERCEL_UINT4 = 21,
  TIERCEL_INT4 = 22,
  TIERCEL_FLOAT4_E2M1FN = 23,
  TIERCEL_FLOAT8_E8M0FNU = 24,
  TIERCEL_UINT2 = 25,
  TIERCEL_INT2 = 26
};

/* What a tiercel_tensor is. The containers have items rather than elements. */
typedef int32_t tiercel_kind;
enum {
  TIERCEL_TENSOR = 0,
  TIERCEL_SEQUENCE = 1, /* Any number of items. */
  TIERCEL_OPTIONAL = 2, /* One item, or none. */
  TIERCEL_MAP = 3       /* Two tensors of rank 1 and equal length: the keys, then the values. */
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

/* `run` calls task(task_context, i) once for each i below `count`, on any threads and in any order,
 * and returns when all have. It may be called from several threads at once. */
typedef struct tiercel_thread_pool {
  void* context;
  void (*run)(void* context, int32_t count, void (*task)(void* task_context, int32_t index),
              void* task_context);
} tiercel_thread_pool;

typedef int32_t tiercel_log_level;
enum { TIERCEL_LOG_INFO = 1, TIERCEL_LOG_WARNING = 2 };

/* An operator of the caller's own; see tiercel_call_input. Its outputs must depend only on its
 * inputs and attributes. A function returns NULL or an error, which the library frees, and may be
 * called from several Sessions at once. One of the two may be NULL: with no `run_cuda`, a GPU model
 * copies the tensors to the host and back. */
typedef struct tiercel_operator {
  size_t struct_size;
  const char* name; /* The ONNX domain and type, such as "com.example.Warp". */
  void* context;
  tiercel_error* (*run_cpu)(void* context, tiercel_call* call);
  tiercel_error* (*run_cuda)(void* context, tiercel_call* call);
} tiercel_operator;

/* Everything is copied; functions and contexts are used for as long as the Model is alive. */
typedef struct tiercel_model_options {
  size_t struct_size;
  /* "cpu" (the default), "cuda", "cuda:N", "vulkan" or "vulkan:N". A device that is not there is
   * an error. */
  const char* device;
  /* How float32 arithmetic is done: "fp32", "tf32", "fp16" or "bf16". The default is the file's.
   * Inputs and outputs keep their declared types. A precision that the device lacks is an error. */
  const char* precision;
  /* CPU threads that a run may use, the caller's included. The default is one for each fast
   * core. On a GPU, up to 8 of them share the copying of large inputs and outputs. */
  int32_t threads;
  /* Each weight is compared with its checksum before it is first used. Nonzero also does that for
   * all of them on loading. */
  int32_t verify_weights;
  /* Supplies the host memory of the Model, its Sessions and their outputs. */
  const tiercel_allocator* allocator;
  /* The most bytes of that memory to hold at once. A mapping does not count. */
  size_t host_memory_limit;
  /* Likewise for a GPU's memory, apart from what the driver and NVIDIA's libraries take. */
  size_t device_memory_limit;
  /* Runs the CPU's work, in up to `threads` tasks at a time, instead of the library's own pool. */
  const tiercel_thread_pool* thread_pool;
  /* Told, on the thread of the run, of new plans and of steps that fall back on a slow kernel. */
  void (*log)(void* context, tiercel_log_level level, const char* message);
  void* log_context;
  /* Loading fails unless these include every custom operator that the model names. */
  const tiercel_operator* const* operators;
  size_t operator_count;
  /* Nonzero reads and checks the whole file on loading, and never needs it again. */
  int64_t copy_file;
  /* Kernels of the device that no plan may use, named as in tiercel_step_info; "*" is all of them.
   * Their steps fall to the next kernel, and in the end to the reference. */
  const char* const* disabled_kernels;
  size_t disabled_kernel_count;
  /* For debugging: called after each step, on the thread of the run, with dense host copies of what
   * it read and wrote, as stored. They are valid until it returns; NULL stands for a weight, a list
   * of sizes, strings or a container. Plans are as they would be without it, but far slower. */
  void (*observe)(void* context, const tiercel_step_info* step, const tiercel_tensor* const* inputs,
                  size_t input_count, const tiercel_tensor* const* outputs, size_t output_count);
  void* observe_context;
  /* Nonzero vouches that the file or the bytes will not change while the Model lives. Weights that
   * need no packing, such as embedding tables, are then used where they lie, if the model starts on
   * a multiple of 64, and processes share their pages. */
  int64_t map_file;
} tiercel_model_options;

/* Whether a file that begins with these bytes claims to be a .tier file. 8 bytes are enough. */
TIERCEL_API int tiercel_is_tier_data(const void* data, size_t size);

/* Reads the graph, and keeps the file open to read each weight when a run first needs it. Replacing
 * or deleting the file does not disturb the Model. If it is damaged, overwritten in place or cut,
 * a run gives the right result or fails with an error that names it. `options` may be NULL. */
TIERCEL_FALLIBLE tiercel_model_load(const char* path, const tiercel_model_options* options,
                                    tiercel_model** out);

/* Likewise for `size` bytes of an open file from `offset`, such as an Android asset; a `size` of 0
 * means up to the end. The caller may then close its descriptor. */
TIERCEL_FALLIBLE tiercel_model_load_descriptor(int descriptor, uint64_t offset, uint64_t size,
                                               const tiercel_model_options* options,
                                               tiercel_model** out);

/* Likewise for a file's bytes. `release`, unless NULL, is called exactly once with
 * `release_context` when the data is no longer needed, even if this call fails. Without it, keep
 * the data until the Model and all that keeps it alive are freed. */
TIERCEL_FALLIBLE tiercel_model_load_memory(const void* data, size_t size,
                                           void (*release)(void* context), void* release_context,
                                           const tiercel_model_options* options,
                                           tiercel_model** out);

TIERCEL_API void tiercel_model_free(tiercel_model* model);

/* "cpu", "cuda:N" or "vulkan:N"; "fp32" and so on. These and the descriptions below live as long as
 * the Model. */
TIERCEL_API const char* tiercel_model_device(const tiercel_model* model);
TIERCEL_API const char* tiercel_model_precision(const tiercel_model* model);

typedef struct tiercel_value_info {
  const char* name;
  tiercel_dtype type;
  int32_t rank;                 /* -1 if it is not fixed. */
  const int64_t* shape;         /* -1 for a dimension that is not fixed. */
  const char* const* dim_names; /* Such a dimension's name, or "". */
  /* As `shape`, with the sizes that the source model was saved with filled in, if it gives any. */
  const int64_t* usual_shape;
  /* Outermost first, such as a sequence of maps; none for a tensor. If there are any, `type` is
   * that of the innermost tensors or of the map's values, and `rank` is -1. */
  const tiercel_kind* containers;
  int32_t container_count;
  tiercel_dtype key_type;  /* Of a map. */
  int32_t may_be_left_out; /* An input that has a default or is an optional. */
} tiercel_value_info;

TIERCEL_API size_t tiercel_model_input_count(const tiercel_model* model);
TIERCEL_API size_t tiercel_model_output_count(const tiercel_model* model);
/* NULL if the index is out of range. */
TIERCEL_API const tiercel_value_info* tiercel_model_input(const tiercel_model* model, size_t index);
TIERCEL_API const tiercel_value_info* tiercel_model_output(const tiercel_model* model,
                                                           size_t index);

/* The source model's metadata. NULL if the index is out of range. */
TIERCEL_API size_t tiercel_model_metadata_count(const tiercel_model* model);
TIERCEL_API const char* tiercel_model_metadata_key(const tiercel_model* model, size_t index);
TIERCEL_API const char* tiercel_model_metadata_value(const tiercel_model* model, size_t index);

/* What the Model, its Sessions and their outputs hold now, as the limits count it. On the CPU the
 * two are the same. They include a few freed outputs whose memory is kept for the next runs. */
TIERCEL_API size_t tiercel_model_host_bytes(const tiercel_model* model);
TIERCEL_API size_t tiercel_model_device_bytes(const tiercel_model* model);

/* ---- Tensors ---- */

/* A dense tensor that owns uninitialised host memory. */
TIERCEL_FALLIBLE tiercel_tensor_create(tiercel_dtype type, int32_t rank, const int64_t* shape,
                                       tiercel_tensor** out);

/* The same, in the memory of the Model's device. */
TIERCEL_FALLIBLE tiercel_tensor_create_on_device(const tiercel_model* model, tiercel_dtype type,
                                                 int32_t rank, const int64_t* shape,
                                                 tiercel_tensor** out);

/* The same, in page-locked host memory, which the Model's GPU copies at the link's full speed and
 * with no help from the host. It is slow to create, so reuse it. No limit counts it, and a forked
 * child must not touch it. For a Model on the CPU it is ordinary memory. */
TIERCEL_FALLIBLE tiercel_tensor_create_pinned(const tiercel_model* model, tiercel_dtype type,
                                              int32_t rank, const int64_t* shape,
                                              tiercel_tensor** out);

/* A tensor over the caller's memory, which must outlive its uses. `data` is the address of element
 * [0, ..., 0], aligned to the element's size; 16 bytes spare a copy. `strides` count elements and
 * may be zero or negative; NULL means dense and row-major. `device` says where the memory is:
 * "cpu" (or NULL), "cuda" or "cuda:N". */
TIERCEL_FALLIBLE tiercel_tensor_wrap(void* data, tiercel_dtype type, int32_t rank,
                                     const int64_t* shape, const int64_t* strides,
                                     const char* device, tiercel_tensor** out);

/* A sequence, an optional or a map. It keeps its items alive, so the caller may free them. */
TIERCEL_FALLIBLE tiercel_tensor_create_container(tiercel_kind kind,
                                                 const tiercel_tensor* const* items, size_t count,
                                                 tiercel_tensor** out);

TIERCEL_API void tiercel_tensor_free(tiercel_tensor* tensor);

/* The pointers, and the text of an output's strings, are valid until the tensor is freed or next
 * receives an output. */
TIERCEL_API tiercel_dtype tiercel_tensor_type(const tiercel_tensor* tensor);
TIERCEL_API int32_t tiercel_tensor_rank(const tiercel_tensor* tensor);
TIERCEL_API const int64_t* tiercel_tensor_shape(const tiercel_tensor* tensor);
TIERCEL_API const int64_t* tiercel_tensor_strides(const tiercel_tensor* tensor);
TIERCEL_API size_t tiercel_tensor_element_count(const tiercel_tensor* tensor);
TIERCEL_API void* tiercel_tensor_data(const tiercel_tensor* tensor);
TIERCEL_API const char* tiercel_tensor_device(const tiercel_tensor* tensor);

TIERCEL_API tiercel_kind tiercel_tensor_kind(const tiercel_tensor* tensor);
TIERCEL_API size_t tiercel_tensor_item_count(const tiercel_tensor* tensor);
/* The container owns it. NULL if the index is out of range. */
TIERCEL_API const tiercel_tensor* tiercel_tensor_item(const tiercel_tensor* tensor, size_t index);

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
  /* An idle Session on the same device, of any Model, whose arena this one is to use too. Their
   * runs then take turns, and tiercel_session_enqueue waits. The arena counts against the first
   * one's limit. */
  tiercel_session* share_arena_with;
  /* Pairs of names. The Session keeps each of these outputs on the device, and feeds it to that
   * input of each later run that leaves the input out. Give the input to start, or to start again.
   * One that a run only appends to, such as a decoder's keys, grows in place. A failed run leaves
   * them all as they were, or else, for lack of memory, drops them all. */
  const char* const* state_inputs;
  const char* const* state_outputs;
  size_t state_count;
  /* A random operator with a seed gives every Session that has the same number here the same series
   * of results. */
  uint64_t random_series;
} tiercel_session_options;

/* `options` may be NULL. */
TIERCEL_FALLIBLE tiercel_session_create(const tiercel_model* model,
                                        const tiercel_session_options* options,
                                        tiercel_session** out);
/* First cancels a run in the background, if there is one, and waits until its `done` has returned,
 * unless that is who calls. */
TIERCEL_API void tiercel_session_free(tiercel_session* session);

/* Runs the model and waits for it. Either list of names may be NULL, which means the model's own
 * order. Inputs are on the host or on the Model's device; an optional's value may stand for the
 * optional. Only the outputs asked for are computed. Among `outputs`, a NULL entry
 * receives a new host tensor, which the caller frees; an owning tensor takes the output's type and
 * shape, and grows if it has to; a wrapped tensor must be dense and have the output's type and
 * shape. An output must not overlap an input or another output. A run on numbers that repeats
 * earlier shapes, with no NULL among its outputs, allocates nothing. Strings and containers come
 * back on the host, and never in a wrapped tensor. After a failure the NULL entries are still NULL,
 * and the others hold no result. */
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

/* Starts tiercel_session_run on another thread, and returns. Unless this call fails, `done` is
 * called once on that thread, with NULL or an error that it frees; the Session is free again by
 * then. Until then all the arguments must stay alive, and the Session takes only
 * tiercel_session_cancel and tiercel_session_free. */
TIERCEL_FALLIBLE tiercel_session_run_async(tiercel_session* session, const char* const* input_names,
                                           const tiercel_tensor* const* inputs, size_t input_count,
                                           const char* const* output_names,
                                           tiercel_tensor** outputs, size_t output_count,
                                           void (*done)(void* context, tiercel_error* error),
                                           void* context);

/* From any thread: ends the run in progress, if there is one, with TIERCEL_CANCELLED. On the CPU a
 * run stops within milliseconds, inside a step too. A GPU first finishes the plan that it has. */
TIERCEL_API void tiercel_session_cancel(tiercel_session* session);
/* Ends each later run in the same way, with TIERCEL_TIMED_OUT, after that long. 0 is no limit. */
TIERCEL_FALLIBLE tiercel_session_set_timeout(tiercel_session* session, double seconds);
/* `poll`, unless NULL, is called about every 10 ms of each later run, on that run's thread, and
 * cancels it by returning nonzero. It must not use the Session otherwise. */
TIERCEL_API void tiercel_session_set_cancel_poll(tiercel_session* session,
                                                 int (*poll)(void* context), void* context);

/* Plans a run of all outputs for inputs of these shapes, which packs the weights, but neither runs
 * nor allocates the arena. `peak_bytes`, unless NULL, receives what tiercel_model_device_bytes
 * would be after that run, on dense host tensors with new outputs. TIERCEL_UNSUPPORTED if the
 * model's steps or sizes depend on values. */
TIERCEL_FALLIBLE tiercel_session_prepare(tiercel_session* session, const char* const* input_names,
                                         const int32_t* ranks, const int64_t* const* shapes,
                                         size_t input_count, size_t* peak_bytes);

/* As tiercel_session_run, but on a GPU it first spends some seconds timing other kernels for these
 * shapes. The fastest serve all later plans, in other processes too while the cache lasts. After a
 * failure a NULL entry may hold a tensor. `report`, unless NULL, is told of the trials done.
 * A Session with state is refused. */
TIERCEL_FALLIBLE tiercel_session_tune(tiercel_session* session, const char* const* input_names,
                                      const tiercel_tensor* const* inputs, size_t input_count,
                                      const char* const* output_names, tiercel_tensor** outputs,
                                      size_t output_count,
                                      void (*report)(void* context, size_t done, size_t total),
                                      void* context);

/* Waits for queued work, and frees the arena, the plans and all scratch memory. State stays. */
TIERCEL_FALLIBLE tiercel_session_release_memory(tiercel_session* session);

/* ---- Inside a custom operator ---- */

/* The tensors are dense, of their declared types, and valid until the function returns. They are on
 * the host in `run_cpu` and on the GPU in `run_cuda`; attributes and strings are always on the
 * host. An attribute of one number or string has rank 0, and a list has rank 1. NULL if there is no
 * such one. */
TIERCEL_API size_t tiercel_call_input_count(const tiercel_call* call);
TIERCEL_API const tiercel_tensor* tiercel_call_input(const tiercel_call* call, size_t index);
TIERCEL_API const tiercel_tensor* tiercel_call_attribute(const tiercel_call* call,
                                                         const char* name);
TIERCEL_API const char* tiercel_call_attribute_name(const tiercel_call* call, size_t index);

/* Call it once for each output, and then fill the tensor's data. The model gives the type. */
TIERCEL_API size_t tiercel_call_output_count(const tiercel_call* call);
TIERCEL_FALLIBLE tiercel_call_make_output(tiercel_call* call, size_t index, int32_t rank,
                                          const int64_t* shape, const tiercel_tensor** out);

/* The cudaStream_t that `run_cuda` queues its work on, with the GPU's primary context current. */
TIERCEL_API void* tiercel_call_cuda_stream(const tiercel_call* call);

/* ---- What the last run did ---- */

struct tiercel_step_info {
  const char* name;   /* Of the source model's node. */
  const char* op;     /* The core operator, such as "Conv". */
  const char* kernel; /* The algorithm; those of the reference backend begin with "reference". */
  const char* device; /* Where it ran: "cpu", "cuda:N" or "vulkan:N". */
  tiercel_dtype type; /* Of its first output, as stored. */
  int32_t rank;
  const int64_t* shape;
  double milliseconds; /* Summed over the run; 0 unless profiling. */
  /* The nodes of the .tier file that it computes, as `tiercel inspect` numbers them: several if one
   * kernel runs a group, and none for the copy of an input or a weight to an output. */
  uint32_t first_node;
  uint32_t node_count;
  /* Nonzero for a copy, or for a first part of the work, whose output is not the last node's. */
  int32_t is_auxiliary;
  /* By the operator's definition, whatever the kernel does: the arithmetic, with a multiply-add as
   * two, and the size of the operands. */
  double operations;
  double bytes;
};

/* While on, runs time each step, which makes them slower. */
TIERCEL_API void tiercel_session_set_profiling(tiercel_session* session, int enabled);

/* The kernels of the last run or tiercel_session_prepare, in order; those inside a loop appear once
 * for each plan. A step is valid until the next run, and NULL if the index is out of range. */
TIERCEL_API size_t tiercel_session_step_count(const tiercel_session* session);
TIERCEL_API const tiercel_step_info* tiercel_session_step(const tiercel_session* session,
                                                          size_t index);

/* The size of the Session's arena, which holds a run's intermediate tensors. */
TIERCEL_API size_t tiercel_session_arena_bytes(const tiercel_session* session);

/* A part of the arena, in use from one step to another, both included. Never gains a member. */
typedef struct tiercel_arena_block {
  size_t offset;
  size_t bytes;
  size_t first_step;
  size_t last_step;
} tiercel_arena_block;

/* Writes up to `capacity` of those steps' blocks, and returns how many there are. */
TIERCEL_API size_t tiercel_session_arena_blocks(const tiercel_session* session,
                                                tiercel_arena_block* blocks, size_t capacity);

/* NOLINTEND */
#ifdef __cplusplus
}
#endif

#endif /* TIERCEL_TIERCEL_H_ */
