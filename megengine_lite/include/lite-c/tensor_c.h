/* MegEngine Lite's tensors. Each is in the host's memory, and is used by one thread at a time. */
#ifndef TIERCEL_LITE_C_TENSOR_C_H_
#define TIERCEL_LITE_C_TENSOR_C_H_

#include <stddef.h>
#include <stdint.h>

#include "common_enum_c.h"

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN: the names are MegEngine's. */

#define LAYOUT_MAX_DIM 7

/* An `ndim` of 0 means no layout yet, and no elements. A scalar has the shape [1]. */
typedef struct LiteLayout {
  size_t shapes[LAYOUT_MAX_DIM];
  size_t ndim;
  LiteDataType data_type;
} LiteLayout;

/* A device other than the CPU needs `is_pinned_host`, which then gives ordinary memory. */
typedef struct LiteTensorDesc {
  int is_pinned_host;
  LiteLayout layout;
  LiteDeviceType device_type;
  int device_id;
} LiteTensorDesc;

extern LITE_API const LiteLayout default_layout;
extern LITE_API const LiteTensorDesc default_desc;

/* No handle is ever given out twice, so the use of a destroyed one is an error. */
typedef void* LiteTensor;

/* Memory is allocated, and zeroed, when it is first needed. */
LITE_API int LITE_make_tensor(LiteTensorDesc description, LiteTensor* tensor);
/* Does nothing to a network's tensor, or to one that is gone. */
LITE_API int LITE_destroy_tensor(LiteTensor tensor);

/* Keeps the memory if it is large enough. */
LITE_API int LITE_set_tensor_layout(LiteTensor tensor, LiteLayout layout);
/* One size may be -1, which takes what the others leave. */
LITE_API int LITE_tensor_reshape(LiteTensor tensor, const int* shape, int rank);

/* These two borrow the caller's memory, which must outlive its uses. */
LITE_API int LITE_reset_tensor_memory(LiteTensor tensor, void* data, size_t bytes);
LITE_API int LITE_reset_tensor(LiteTensor tensor, LiteLayout layout, void* data);
LITE_API int LITE_tensor_share_memory_with(LiteTensor target, LiteTensor source);
/* A view of the first `count` axes' ranges. `step` may be NULL. */
LITE_API int LITE_tensor_slice(LiteTensor tensor, const size_t* start, const size_t* end,
                               const size_t* step, size_t count, LiteTensor* slice);

LITE_API int LITE_tensor_fill_zero(LiteTensor tensor);
/* The types must agree. A target with no gaps takes the source's shape; any other must have it. */
LITE_API int LITE_tensor_copy(LiteTensor target, LiteTensor source);
LITE_API int LITE_tensor_concat(LiteTensor* tensors, int count, int axis, LiteDeviceType device,
                                int device_id, LiteTensor* result);

LITE_API int LITE_get_tensor_memory(LiteTensor tensor, void** data);
LITE_API int LITE_get_tensor_memory_with_index(LiteTensor tensor, const size_t* index, size_t count,
                                               void** data);
LITE_API int LITE_get_tensor_total_size_in_byte(LiteTensor tensor, size_t* bytes);
LITE_API int LITE_get_tensor_layout(LiteTensor tensor, LiteLayout* layout);
LITE_API int LITE_get_tensor_device_type(LiteTensor tensor, LiteDeviceType* device);
LITE_API int LITE_get_tensor_device_id(LiteTensor tensor, int* device_id);
LITE_API int LITE_is_pinned_host(LiteTensor tensor, int* is_pinned);
LITE_API int LITE_is_memory_continue(LiteTensor tensor, int* is_dense);

/* NOLINTEND */
#ifdef __cplusplus
}
#endif

#endif /* TIERCEL_LITE_C_TENSOR_C_H_ */
