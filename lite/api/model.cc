// The C API's errors, types and Models.

#include <cstdlib>

#include "lite/api/handles.h"
#include "serialization/format/header.h"

namespace tiercel::lite {
namespace {

// More threads than any machine has cores; a larger number is a mistake.
constexpr int kMaxThreads = 4096;

DType TypeOf(tiercel_dtype type) {
  return type >= 0 && type < kHandleTypeStep ? static_cast<DType>(type) : DType::kUndefined;
}

Result<ModelOptions> ReadModelOptions(const tiercel_model_options* given) {
  TIERCEL_ASSIGN(const tiercel_model_options raw, ReadOptions(given));
  ModelOptions options;
  TIERCEL_ASSIGN(options.device, DeviceId::Parse(raw.device));
  if (raw.precision != nullptr && raw.precision[0] != '\0') {
    TIERCEL_ASSIGN(options.precision, ParsePrecision(raw.precision, Precision::kFp32));
  }
  if (raw.threads < 0 || raw.threads > kMaxThreads) {
    return Error(StatusCode::kInvalidArgument, "expected 0 (the default) to %d threads, found %d",
                 kMaxThreads, raw.threads);
  }
  options.threads = raw.threads;
  if (const tiercel_allocator* allocator = raw.allocator) {
    if (allocator->allocate == nullptr || allocator->free == nullptr) {
      return Error(StatusCode::kInvalidArgument, "the allocator lacks one of its two functions");
    }
    options.memory = {"host", allocator->context, allocator->allocate, allocator->free};
  }
  if (raw.host_memory_limit != 0) options.memory_limit = raw.host_memory_limit;
  if (raw.device_memory_limit != 0) options.device_memory_limit = raw.device_memory_limit;
  if (const tiercel_thread_pool* pool = raw.thread_pool) {
    if (pool->run == nullptr)
      return Error(StatusCode::kInvalidArgument, "the thread pool lacks its function");
    options.external_threads = {pool->context, pool->run};
  }
  options.log = raw.log;
  options.log_context = raw.log_context;
  if (raw.operator_count != 0) TIERCEL_TRY(RequireArgument(raw.operators, "operators"));
  options.operators = {raw.operators, raw.operator_count};
  if (raw.copy_file != 0 && raw.map_file != 0) {
    return Error(StatusCode::kInvalidArgument, "expected copy_file or map_file, found both");
  }
  options.file = {raw.verify_weights != 0, raw.copy_file != 0, raw.map_file != 0};
  if (raw.disabled_kernel_count != 0)
    TIERCEL_TRY(RequireArgument(raw.disabled_kernels, "disabled_kernels"));
  options.disabled_kernels = {raw.disabled_kernels, raw.disabled_kernel_count};
  options.observer = {raw.observe, raw.observe_context};
  return options;
}

const tiercel_value_info* At(std::span<const tiercel_value_info> infos, size_t index) {
  return index < infos.size() ? &infos[index] : nullptr;
}

}  // namespace

// Inside a namespace, GCC does not give a definition the visibility of its declaration.
#pragma GCC visibility push(default)
extern "C" {

const char* tiercel_version(void) { return "0.1.0"; }

tiercel_code tiercel_error_code(const tiercel_error* error) {
  return error != nullptr ? error->code : TIERCEL_OK;
}

const char* tiercel_error_message(const tiercel_error* error) {
  return error != nullptr ? error->message : "ok";
}

void tiercel_error_free(tiercel_error* error) {
  if (error != nullptr && error->allocated) std::free(error);
}

tiercel_error* tiercel_error_create(tiercel_code code, const char* message) {
  const bool known = code > TIERCEL_OK && code <= TIERCEL_TIMED_OUT;
  return ToCError(Error(known ? static_cast<StatusCode>(code) : StatusCode::kInternal, "%s",
                        message != nullptr ? message : ""));
}

size_t tiercel_dtype_size(tiercel_dtype type) { return SizeOf(TypeOf(type)); }
const char* tiercel_dtype_name(tiercel_dtype type) { return NameOf(TypeOf(type)); }

int tiercel_is_tier_data(const void* data, size_t size) {
  return data != nullptr && format::StartsWithMagic({static_cast<const std::byte*>(data), size});
}

tiercel_error* tiercel_model_load(const char* path, const tiercel_model_options* options,
                                  tiercel_model** out) {
  return MakeHandle(out, [&]() -> Result<Shared<Model>> {
    TIERCEL_TRY(RequireArgument(path, "path"));
    TIERCEL_ASSIGN(const ModelOptions read, ReadModelOptions(options));
    return Model::Load(path, read);
  });
}

tiercel_error* tiercel_model_load_descriptor(int descriptor, uint64_t offset, uint64_t size,
                                             const tiercel_model_options* options,
                                             tiercel_model** out) {
  return MakeHandle(out, [&]() -> Result<Shared<Model>> {
    TIERCEL_ASSIGN(const ModelOptions read, ReadModelOptions(options));
    return Model::Load(descriptor, offset, size, read);
  });
}

tiercel_error* tiercel_model_load_memory(const void* data, size_t size,
                                         void (*release)(void* context), void* release_context,
                                         const tiercel_model_options* options,
                                         tiercel_model** out) {
  ExternalBytes bytes({static_cast<const std::byte*>(data), data != nullptr ? size : 0}, release,
                      release_context);
  return MakeHandle(out, [&]() -> Result<Shared<Model>> {
    if (size != 0) TIERCEL_TRY(RequireArgument(data, "data"));
    TIERCEL_ASSIGN(const ModelOptions read, ReadModelOptions(options));
    return Model::Load(std::move(bytes), read);
  });
}

void tiercel_model_free(tiercel_model* model) { Shared<Model>::Drop(FromHandle(model)); }

const char* tiercel_model_device(const tiercel_model* model) {
  return model != nullptr ? FromHandle(model)->device_id().name() : nullptr;
}

const char* tiercel_model_precision(const tiercel_model* model) {
  return model != nullptr ? NameOf(FromHandle(model)->precision()) : nullptr;
}

size_t tiercel_model_input_count(const tiercel_model* model) {
  return model != nullptr ? FromHandle(model)->inputs().size() : 0;
}

size_t tiercel_model_output_count(const tiercel_model* model) {
  return model != nullptr ? FromHandle(model)->outputs().size() : 0;
}

const tiercel_value_info* tiercel_model_input(const tiercel_model* model, size_t index) {
  return model != nullptr ? At(FromHandle(model)->inputs(), index) : nullptr;
}

const tiercel_value_info* tiercel_model_output(const tiercel_model* model, size_t index) {
  return model != nullptr ? At(FromHandle(model)->outputs(), index) : nullptr;
}

size_t tiercel_model_metadata_count(const tiercel_model* model) {
  return model != nullptr ? FromHandle(model)->program().metadata.size() : 0;
}

const char* tiercel_model_metadata_key(const tiercel_model* model, size_t index) {
  return index < tiercel_model_metadata_count(model)
             ? FromHandle(model)->program().metadata[index].key
             : nullptr;
}

const char* tiercel_model_metadata_value(const tiercel_model* model, size_t index) {
  return index < tiercel_model_metadata_count(model)
             ? FromHandle(model)->program().metadata[index].value
             : nullptr;
}

size_t tiercel_model_host_bytes(const tiercel_model* model) {
  return model != nullptr ? FromHandle(model)->host().bytes_in_use() : 0;
}

size_t tiercel_model_device_bytes(const tiercel_model* model) {
  return model != nullptr ? FromHandle(model)->device().memory().bytes_in_use() : 0;
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace tiercel::lite
