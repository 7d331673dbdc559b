/* MegEngine Lite 1.13's C API, as Tiercel's liblite_shared.so provides it: the enumerations.
 *
 * Unless its comment says otherwise, each function of these headers returns 0, or -1 and leaves
 * the reason to LITE_get_last_error. */
#ifndef TIERCEL_LITE_C_COMMON_ENUM_C_H_
#define TIERCEL_LITE_C_COMMON_ENUM_C_H_

#define LITE_API __attribute__((visibility("default")))

/* So that C++ may examine any number that a caller passes. */
#ifdef __cplusplus
#define LITE_ENUM enum : int
#else
#define LITE_ENUM enum
#endif

/* NOLINTBEGIN: the names are MegEngine's. */

typedef LITE_ENUM{DEBUG = 0, INFO = 1, WARN = 2, ERROR = 3} LiteLogLevel;

typedef LITE_ENUM{OK = 0, LITE_INTERNAL_ERROR = 1, LITE_UNKNOWN_ERROR = 2} ErrorCode;

typedef LITE_ENUM{LITE_DEFAULT = 0} LiteBackend;

/* Only the first two exist here. The last means the CPU. */
typedef LITE_ENUM{LITE_CPU = 0, LITE_CUDA = 1,      LITE_ATLAS = 3,
                  LITE_NPU = 4, LITE_CAMBRICON = 5, LITE_DEVICE_DEFAULT = 7} LiteDeviceType;

/* LITE_UINT is refused, as it is by MegEngine, whose Python package gives its number to uint16. */
typedef LITE_ENUM{LITE_FLOAT = 0, LITE_HALF = 1, LITE_INT = 2,    LITE_INT16 = 3, LITE_INT8 = 4,
                  LITE_UINT8 = 5, LITE_UINT = 6, LITE_UINT16 = 7, LITE_INT64 = 8} LiteDataType;

/* Where to look for a name. LITE_IO tries the inputs first. */
typedef LITE_ENUM{LITE_IO = 0, LITE_INPUT = 1, LITE_OUTPUT = 2} LiteTensorPhase;

typedef LITE_ENUM{LITE_IO_VALUE = 0, LITE_IO_SHAPE = 1} LiteIOType;

typedef LITE_ENUM{LITE_ALGO_HEURISTIC = 1, LITE_ALGO_PROFILE = 2, LITE_ALGO_REPRODUCIBLE = 4,
                  LITE_ALGO_OPTIMIZED = 8} LiteAlgoSelectStrategy;

/* NOLINTEND */

#endif /* TIERCEL_LITE_C_COMMON_ENUM_C_H_ */
