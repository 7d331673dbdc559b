/* MegEngine Lite's networks. Each is used by one thread at a time. */
#ifndef TIERCEL_LITE_C_NETWORK_C_H_
#define TIERCEL_LITE_C_NETWORK_C_H_

#include "tensor_c.h"

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN: the names are MegEngine's. */

/* Hints for MegEngine's kernels and planner. Only the one with a comment has an effect. */
typedef struct LiteOptions {
  int weight_preprocess;
  int fuse_preprocess;
  int fake_next_exec;
  int var_sanity_check_first_run;
  int const_shape;
  int force_dynamic_alloc;
  int force_output_dynamic_alloc;
  /* A run fails if an output outgrows the caller's memory, instead of moving to other memory. */
  int force_output_use_user_specified_memory;
  int no_profiling_on_shape_change;
  int jit_level;
  int comp_node_seq_record_level;
  int graph_opt_level;
  int async_exec_level;
  int enable_nchw44;
  int enable_nchw44_dot;
  int enable_nchw88;
  int enable_nhwcd4;
  int enable_nchw4;
  int enable_nchw32;
  int enable_nchw64;
} LiteOptions;

typedef struct LiteConfig {
  int has_compression; /* Refused. */
  int device_id;
  LiteDeviceType device_type;
  LiteBackend backend;
  const char* bare_model_cryption_name; /* The cipher of a model that is not in a package. */
  LiteOptions options;
  int auto_optimize_inference;
  const char* discrete_input_name; /* Refused. */
} LiteConfig;

typedef struct LiteExtraConfig {
  /* Nonzero keeps the caller's LiteConfig and LiteIOs. A package still sets the device's number,
   * the threads and the in-place mode. */
  int disable_configure_by_model_info;
} LiteExtraConfig;

/* An entry whose name the model lacks is ignored. */
typedef struct LiteIO {
  const char* name;
  int is_host; /* Zero is refused on a GPU. */
  LiteIOType io_type;
  LiteLayout config_layout; /* An input's first layout, if it is not to be the traced one. */
} LiteIO;

typedef struct LiteNetworkIO {
  LiteIO* inputs;
  LiteIO* outputs;
  size_t input_size;
  size_t output_size;
} LiteNetworkIO;

extern LITE_API const LiteOptions default_option;
extern LITE_API const LiteIO default_io;
/* These two give the calling thread's own struct, which each call resets. */
LITE_API LiteConfig* default_config(void);
LITE_API LiteNetworkIO* default_network_io(void);

typedef void* LiteNetwork;

/* The arguments are copied. */
LITE_API int LITE_make_default_network(LiteNetwork* network);
LITE_API int LITE_make_network_config(LiteNetwork* network, LiteConfig config);
LITE_API int LITE_make_network(LiteNetwork* network, LiteConfig config, LiteNetworkIO io);
/* Waits for a run in the background. Fails inside one of the network's own callbacks. */
LITE_API int LITE_destroy_network(LiteNetwork network);

/* ---- Before loading ---- */

typedef void* (*LiteAllocate)(LiteDeviceType device, int device_id, size_t bytes, size_t alignment);
typedef void (*LiteFree)(LiteDeviceType device, int device_id, void* block);

LITE_API int LITE_set_device_id(LiteNetwork network, int device_id);
LITE_API int LITE_set_stream_id(LiteNetwork network, int stream_id);
LITE_API int LITE_set_cpu_threads_number(LiteNetwork network, size_t threads);
LITE_API int LITE_set_cpu_inplace_mode(LiteNetwork network);
LITE_API int LITE_extra_configure(LiteNetwork network, LiteExtraConfig config);
/* For the weights and the arena of a network on the CPU. Any thread may call the functions. */
LITE_API int LITE_set_memory_allocator(LiteNetwork network, LiteAllocate allocate, LiteFree free);
/* `network` will use the arena of `source`, which must be loaded first. */
LITE_API int LITE_share_runtime_memroy(LiteNetwork network, LiteNetwork source);

/* ---- Loading, of which only one attempt may succeed ---- */

LITE_API int LITE_load_model_from_path(LiteNetwork network, const char* path);
/* The memory is not needed afterwards. */
LITE_API int LITE_load_model_from_mem(LiteNetwork network, void* data, size_t size);
/* Takes the weights, the device, the threads and the allocator of `source`. */
LITE_API int LITE_shared_weight_with_network(LiteNetwork network, LiteNetwork source);

/* The traced layouts. The lists are valid until the calling thread asks again. */
LITE_API int LITE_get_model_io_info_by_path(const char* path, LiteConfig config, LiteNetworkIO* io);
LITE_API int LITE_get_model_io_info_by_memory(const void* data, size_t size, LiteConfig config,
                                              LiteNetworkIO* io);

/* ---- Queries. Tensors and text live as long as the network. ---- */

LITE_API int LITE_get_io_tensor(LiteNetwork network, const char* name, LiteTensorPhase phase,
                                LiteTensor* tensor);
/* The inputs are in Lite's order, which is not that of the file or of Tiercel's own API. */
LITE_API int LITE_get_input_name(LiteNetwork network, size_t index, const char** name);
LITE_API int LITE_get_output_name(LiteNetwork network, size_t index, const char** name);
/* Either pointer may be NULL. Outputs that have a LiteIO come first here, but not above. */
LITE_API int LITE_get_all_input_name(LiteNetwork network, size_t* count, const char** names);
LITE_API int LITE_get_all_output_name(LiteNetwork network, size_t* count, const char** names);
LITE_API int LITE_get_device_type(LiteNetwork network, LiteDeviceType* device);
LITE_API int LITE_get_device_id(LiteNetwork network, int* device_id);
LITE_API int LITE_get_stream_id(LiteNetwork network, int* stream_id);
LITE_API int LITE_get_cpu_threads_number(LiteNetwork network, size_t* threads);
LITE_API int LITE_is_cpu_inplace_mode(LiteNetwork network, int* is_inplace);
/* The JSON under "extra_info" in a package's settings. */
LITE_API int LITE_get_model_extra_info(LiteNetwork network, const char** info, int* size);

/* ---- Running ---- */

/* Computes on the calling thread, unless the network has an async callback. Then it returns at
 * once, and the network's tensors must be left alone until the callback or LITE_wait. After a
 * failure the outputs have no layout, so that nothing stale can be read through them. */
LITE_API int LITE_forward(LiteNetwork network);
/* Waits for a run in the background and its callbacks, and reports that run's failure. */
LITE_API int LITE_wait(LiteNetwork network);

/* What a callback returns is ignored. The async one is called after a failure too. */
typedef int (*LiteAsyncCallback)(void);
typedef int (*LiteAsyncCallbackWithData)(void* user_data);
typedef int (*LiteStartCallback)(const LiteIO* io, const LiteTensor* tensors, size_t count);
typedef int (*LiteStartCallbackWithData)(const LiteIO* io, const LiteTensor* tensors, size_t count,
                                         void* user_data);
typedef LiteStartCallback LiteFinishCallback;
typedef LiteStartCallbackWithData LiteFinishCallbackWithData;

LITE_API int LITE_set_async_callback(LiteNetwork network, LiteAsyncCallback callback);
LITE_API int LITE_set_async_callback_with_userdata(LiteNetwork network,
                                                   LiteAsyncCallbackWithData callback,
                                                   void* user_data);
/* Shown the inputs before each run. */
LITE_API int LITE_set_start_callback(LiteNetwork network, LiteStartCallback callback);
LITE_API int LITE_set_start_callback_with_userdata(LiteNetwork network,
                                                   LiteStartCallbackWithData callback,
                                                   void* user_data);
/* Shown the outputs after each run that succeeds, before the async callback. */
LITE_API int LITE_set_finish_callback(LiteNetwork network, LiteFinishCallback callback);
LITE_API int LITE_set_finish_callback_with_userdata(LiteNetwork network,
                                                    LiteFinishCallbackWithData callback,
                                                    void* user_data);

/* ---- Hints, which have no effect ---- */

LITE_API int LITE_set_network_algo_policy(LiteNetwork network, LiteAlgoSelectStrategy strategy);
/* Fails if `binary_equal_between_batch` is set, which is a promise about the results. */
LITE_API int LITE_set_network_algo_fastrun_config(LiteNetwork network, unsigned shared_batch_size,
                                                  int binary_equal_between_batch);
LITE_API int LITE_set_network_algo_workspace_limit(LiteNetwork network, size_t bytes);
LITE_API int LITE_enable_global_layout_transform(LiteNetwork network);

/* ---- These always fail, and say what to do instead ---- */

typedef int (*LiteThreadAffinityCallback)(int thread);

LITE_API int LITE_use_tensorrt(LiteNetwork network);
LITE_API int LITE_set_runtime_thread_affinity(LiteNetwork network,
                                              LiteThreadAffinityCallback callback);
LITE_API int LITE_get_discrete_tensor(LiteNetwork network, const char* name, size_t index,
                                      LiteTensorPhase phase, LiteTensor* tensor);
LITE_API int LITE_enable_profile_performance(LiteNetwork network, const char* path);
LITE_API int LITE_get_static_memory_alloc_info(LiteNetwork network, const char* folder);
LITE_API int LITE_enable_io_txt_dump(LiteNetwork network, const char* path);
LITE_API int LITE_enable_io_bin_dump(LiteNetwork network, const char* folder);
LITE_API int LITE_dump_layout_transform_model(LiteNetwork network, const char* path);

/* NOLINTEND */
#ifdef __cplusplus
}
#endif

#endif /* TIERCEL_LITE_C_NETWORK_C_H_ */
