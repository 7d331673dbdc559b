"""ONNX Runtime's functions that concern the whole process."""

import tiercel

# Libraries compare this with the ONNX Runtime releases that they need.
VERSION = f"1.26.0+tiercel.{tiercel.__version__}"


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Tiercel {tiercel.__version__}, standing in for ONNX Runtime"


def has_collective_ops() -> bool:
    return False


def _nothing_to_set(*arguments: object, **options: object) -> None:
    """Tiercel has no log, telemetry or global state, and finds NVIDIA's libraries by itself."""


create_and_register_allocator = _nothing_to_set
create_and_register_allocator_v2 = _nothing_to_set
disable_telemetry_events = _nothing_to_set
enable_telemetry_events = _nothing_to_set
preload_dlls = _nothing_to_set
set_default_logger_severity = _nothing_to_set
set_default_logger_verbosity = _nothing_to_set
set_global_thread_pool_sizes = _nothing_to_set
set_seed = _nothing_to_set
