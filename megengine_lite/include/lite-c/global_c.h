/* What MegEngine Lite keeps for the whole process. Any thread may call. */
#ifndef TIERCEL_LITE_C_GLOBAL_C_H_
#define TIERCEL_LITE_C_GLOBAL_C_H_

#include "network_c.h"

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN: the names are MegEngine's. */

/* The release of MegEngine whose API this is, and not Tiercel's. */
LITE_API int LITE_get_version(int* major, int* minor, int* patch);

/* Of the calling thread's last failure. The text is valid until its next one. */
LITE_API const char* LITE_get_last_error(void);
LITE_API ErrorCode LITE_get_last_error_code(void);
LITE_API void LITE_clear_last_error(void);

LITE_API int LITE_get_device_count(LiteDeviceType device, size_t* count);

/* Returns the size of the plain data, and writes it to `output` unless that is NULL. */
typedef size_t (*LiteDecryptionFunc)(const void* input, size_t size, const uint8_t* key,
                                     size_t key_size, const void* output);

/* The name must be new. "AES_default", "RC4_default" and "SIMPLE_FAST_RC4_default" are built in. */
LITE_API int LITE_register_decryption_and_key(const char* name, LiteDecryptionFunc decrypt,
                                              const uint8_t* key, size_t key_size);
/* A NULL function or an empty key leaves that as it is. */
LITE_API int LITE_update_decryption_or_key(const char* name, LiteDecryptionFunc decrypt,
                                           const uint8_t* key, size_t key_size);

/* Reads a package's settings, and changes what the pointers refer to. Whatever it stores there is
 * copied once it returns. Its result is ignored. */
typedef int (*LiteParseInfoFunc)(const void* settings, size_t size, const char* model_name,
                                 LiteConfig* config, LiteNetworkIO* io, int* device_id,
                                 size_t* threads, int* is_inplace, int* use_tensorrt);

/* The name must be new. "LITE_default" is built in. */
LITE_API int LITE_register_parse_info_func(const char* name, LiteParseInfoFunc parse);

/* ---- Hints, which have no effect. Nothing is ever logged. ---- */

LITE_API int LITE_set_log_level(LiteLogLevel level);
LITE_API int LITE_get_log_level(LiteLogLevel* level);
LITE_API int LITE_try_coalesce_all_free_memory(void);
LITE_API int LITE_set_persistent_cache(const char* path, int always_sync);

/* ---- These always fail ---- */

LITE_API int LITE_dump_persistent_cache(const char* path);
LITE_API int LITE_set_tensor_rt_cache(const char* path);
LITE_API int LITE_dump_tensor_rt_cache(void);
LITE_API int LITE_set_loader_lib_path(const char* path);
LITE_API int LITE_register_memory_pair(void* address, void* physical, size_t bytes,
                                       LiteDeviceType device, LiteBackend backend);
LITE_API int LITE_clear_memory_pair(void* address, void* physical, LiteDeviceType device,
                                    LiteBackend backend);
LITE_API int LITE_lookup_physic_ptr(void* address, void** physical, LiteDeviceType device,
                                    LiteBackend backend);

/* NOLINTEND */
#ifdef __cplusplus
}
#endif

#endif /* TIERCEL_LITE_C_GLOBAL_C_H_ */
