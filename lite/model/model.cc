#include "lite/model/model.h"

#include <algorithm>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "dnn/platform/processor.h"
#include "dnn/reference/reference.h"
#include "lite/c_error.h"
#include "lite/model/signature.h"
#include "lite/model/weight_slabs.h"

namespace tiercel::lite {
namespace {

Result<tiercel_value_info> Describe(const format::ValueInfo& value, BumpAllocator& pool) {
  TIERCEL_ASSIGN(const auto containers, pool.NewArray<tiercel_kind>(value.containers.size()));
  std::ranges::transform(value.containers, containers.begin(),
                         [](ValueKind kind) { return static_cast<tiercel_kind>(kind); });
  return tiercel_value_info{.name = value.name,
                            .type = static_cast<tiercel_dtype>(InnermostType(value.type)),
                            .rank = value.ranked && containers.empty() ? value.shape.size() : -1,
                            .shape = value.shape.data(),
                            .dim_names = value.dim_names.data(),
                            .usual_shape = value.usual_shape.data(),
                            .containers = containers.data(),
                            .container_count = value.containers.size(),
                            .key_type = static_cast<tiercel_dtype>(value.key_type),
                            .may_be_left_out = MayBeLeftOut(value)};
}

Result<std::span<tiercel_value_info>> Describe(std::span<const format::ValueInfo> values,
                                               BumpAllocator& pool) {
  TIERCEL_ASSIGN(const auto infos, pool.NewArray<tiercel_value_info>(values.size()));
  for (size_t i = 0; i < values.size(); ++i) {
    TIERCEL_ASSIGN(infos[i], Describe(values[i], pool));
  }
  return infos;
}

size_t WeightBytes(const format::Program& program, Precision precision) {
  size_t bytes = 0;
  for (const format::ConstantInfo& constant : program.constants) {
    bytes += constant.stored.elements * SizeOf(StorageType(constant.type, precision));
  }
  return bytes;
}

Status RequireKernels(const format::Program& program, std::span<const Algorithm> on_device) {
  for (const format::Step& step : program.steps) {
    const uint16_t id = IdOf(step.op);
    if (!reference::IsLeftOut(id) || std::ranges::count(on_device, id, &Algorithm::op_id) != 0)
      continue;
    return Error(StatusCode::kUnsupported,
                 "node '%s': this runtime was built for other models, and has no kernel for %s",
                 step.name, NameOf(step.op));
  }
  return {};
}

}  // namespace

Result<Shared<Model>> Model::Create(ModelSource source, const ModelOptions& options) {
  TIERCEL_ASSIGN(Shared<HostMemory> host,
                 Shared<HostMemory>::Make(options.memory, options.memory, options.memory_limit));
  host->outputs.emplace(host->allocator);
  TIERCEL_ASSIGN(Shared<Model> model, Shared<Model>::Make(options.memory, std::move(host)));
  TIERCEL_TRY(model->Open(std::move(source), options));
  return model;
}

Result<Shared<Model>> Model::LoadFile(const char* name, Result<format::FileBytes> file,
                                      const ModelOptions& options) {
  Result<Shared<Model>> model =
      file.ok() ? Create({name, *std::move(file)}, options) : std::move(file).status();
  if (model.ok()) return model;
  return std::move(model).status().In("%s", name);
}

Result<Shared<Model>> Model::Load(const char* path, const ModelOptions& options) {
  return LoadFile(path, format::FileBytes::Open(path), options);
}

Result<Shared<Model>> Model::Load(int descriptor, uint64_t offset, uint64_t size,
                                  const ModelOptions& options) {
  char name[PATH_MAX];
  platform::NameDescriptor(descriptor, name);
  return LoadFile(name, format::FileBytes::Open(descriptor, offset, size), options);
}

Result<Shared<Model>> Model::Load(ExternalBytes external, const ModelOptions& options) {
  format::FileBytes bytes(external.bytes());
  return Create({"the model's bytes", std::move(bytes), std::move(external)}, options);
}

Status Model::NumberStrings() {
  for (const char* text : program_.strings) {
    const int64_t expected = strings_.size();
    TIERCEL_ASSIGN(const int64_t number, strings_.Intern(text));
    if (number != expected)
      return Error(StatusCode::kInvalidModel, "the string '%.80s' is listed twice", text);
  }
  return {};
}

Status Model::RegisterOperators(const ModelOptions& options) {
  TIERCEL_ASSIGN(operators_, pool_.NewArray<tiercel_operator>(options.operators.size()));
  for (size_t i = 0; i < operators_.size(); ++i) {
    TIERCEL_ASSIGN(operators_[i], ReadOptions(options.operators[i]));
    const char*& name = operators_[i].name;
    if (name == nullptr)
      return Error(StatusCode::kInvalidArgument, "custom operator %zu has no name", i);
    TIERCEL_ASSIGN(const auto copy, pool_.Copy(std::span(name, std::strlen(name) + 1)));
    name = copy.data();
  }
  for (const format::Step& step : program_.steps) {
    const auto* custom = std::get_if<CustomOp>(&step.op);
    if (custom == nullptr) continue;
    const tiercel_operator* found = FindOperator(custom->name);
    if (found != nullptr &&
        (found->run_cpu != nullptr || (found->run_cuda != nullptr && !options.device.is_cpu())))
      continue;
    return Error(StatusCode::kUnsupported,
                 "node '%s': expected the custom operator %s to be registered for %s, found no "
                 "such function",
                 step.name, program_.strings[custom->name], options.device.name());
  }
  return {};
}

const tiercel_operator* Model::FindOperator(int64_t name) const {
  const std::string_view wanted = program_.strings[name];
  const auto found = std::ranges::find(operators_, wanted, &tiercel_operator::name);
  return found != operators_.end() ? &*found : nullptr;
}

void Model::Log(tiercel_log_level level, const char* format, ...) const {
  if (log_ == nullptr) return;
  char message[512];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof(message), format, arguments);
  va_end(arguments);
  log_(log_context_, level, message);
}

Status Model::Open(ModelSource source, const ModelOptions& options) {
  TIERCEL_ASSIGN(program_, file_.Open(std::move(source), options.file, pool_));
  external_threads_ = options.external_threads;
  log_ = options.log;
  log_context_ = options.log_context;
  observer_ = options.observer;
  TIERCEL_TRY(NumberStrings());
  TIERCEL_TRY(RegisterOperators(options));
  TIERCEL_ASSIGN(schedule_, MakeSchedule(program_, pool_));
  TIERCEL_ASSIGN(inputs_, Describe(program_.main().parameters, pool_));
  TIERCEL_ASSIGN(outputs_, Describe(program_.main().result_infos, pool_));
  // A caller who assigns each run's outputs to one variable holds two sets for a moment.
  host_->outputs->SetCapacity(2 * outputs_.size());
  TIERCEL_TRY(OpenDevice(options));
  file_.set_threads(device_->host_threads());
  TIERCEL_ASSIGN(algorithms_, AlgorithmLists::Without(options.disabled_kernels, *device_, pool_));
  TIERCEL_TRY(RequireKernels(program_, algorithms_.single));
  Device* weights_home = device_.get();
  if (!device_->is_host()) {
    const size_t bytes = WeightBytes(program_, precision_);
    TIERCEL_ASSIGN(weights_home, pool_.New<WeightSlabs>(*device_, bytes, host()));
    weights_home->memory().set_limit(options.device_memory_limit);
  }
  TIERCEL_ASSIGN(device_weights_, pool_.New<WeightCache>(weights_home, host()));
  host_weights_ = device_weights_;
  if (!device_->is_host()) {
    TIERCEL_ASSIGN(host_weights_, pool_.New<WeightCache>(nullptr, host()));
  }
  return {};
}

Status Model::OpenDevice(const ModelOptions& options) {
  device_id_ = options.device;
  precision_ = options.precision.value_or(program_.precision);
  TIERCEL_ASSIGN(device_, options.open_device(device_id_, options.threads, host()));
  if (!device_->is_host()) {
    device_->memory().set_limit(options.device_memory_limit);
    // More gain little, since the memory's bandwidth is then the limit.
    constexpr int kMaxCopyThreads = 8;
    const int threads = options.threads > 0 ? options.threads : platform::UsableCores();
    copy_threads_.emplace(std::min(threads, kMaxCopyThreads));
  }
  if (device_->Supports(precision_)) return {};
  return Error(StatusCode::kUnsupported, "%s cannot compute in %s%s", device_id_.name(),
               NameOf(precision_),
               options.precision ? "" : ", the file's default; ask for the precision fp32");
}

}  // namespace tiercel::lite
