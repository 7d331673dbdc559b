#include "lite/model.h"

#include <algorithm>

#include "serialization/format/reader.h"

namespace tiercel::lite {
namespace {

Result<std::span<tiercel_value_info>> Describe(std::span<const format::ValueInfo> values,
                                               Pool& pool) {
  TIERCEL_ASSIGN(const auto infos, pool.NewArray<tiercel_value_info>(values.size()));
  std::ranges::transform(values, infos.begin(), [](const format::ValueInfo& value) {
    return tiercel_value_info{value.name, static_cast<tiercel_dtype>(value.type),
                              value.ranked ? value.shape.size() : -1, value.shape.data(),
                              value.dim_names.data()};
  });
  return infos;
}

}  // namespace

Result<Shared<Model>> Model::Create(const ModelOptions& options) {
  TIERCEL_ASSIGN(Shared<HostMemory> host,
                 Shared<HostMemory>::Make(options.memory, options.memory, options.memory_limit));
  return Shared<Model>::Make(options.memory, std::move(host));
}

Result<Shared<Model>> Model::Load(const char* path, const ModelOptions& options) {
  TIERCEL_ASSIGN(Shared<Model> model, Create(options));
  const auto open = [&]() -> Status {
    TIERCEL_ASSIGN(model->mapped_, format::MappedFile::Open(path));
    return model->Open(model->mapped_.bytes(), options);
  };
  TIERCEL_TRY(open().In("%s", path));
  return model;
}

Result<Shared<Model>> Model::Load(LentBytes bytes, const ModelOptions& options) {
  TIERCEL_ASSIGN(Shared<Model> model, Create(options));
  std::span<const std::byte> file = bytes.bytes();
  if (reinterpret_cast<uintptr_t>(file.data()) % kAlignment == 0) {
    model->lent_ = std::move(bytes);
  } else {
    TIERCEL_TRY(model->aligned_copy_.Reserve(model->host(), file.size()));
    std::ranges::copy(file, model->aligned_copy_.data());
    file = {model->aligned_copy_.data(), file.size()};
  }
  TIERCEL_TRY(model->Open(file, options));
  return model;
}

Status Model::Open(std::span<const std::byte> file, const ModelOptions& options) {
  TIERCEL_ASSIGN(program_, format::ReadProgram(file, options.verify_weights, pool_));
  TIERCEL_ASSIGN(schedule_, MakeSchedule(program_, pool_));
  TIERCEL_ASSIGN(inputs_, Describe(program_.main().parameters, pool_));
  TIERCEL_ASSIGN(outputs_, Describe(program_.main().result_infos, pool_));
  TIERCEL_TRY(OpenDevice(options));
  TIERCEL_ASSIGN(device_weights_, pool_.New<WeightCache>(device_.get(), host()));
  device_weights_->SetMappedRange(mapped_.bytes().data(), mapped_.bytes().size());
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
  if (device_->Supports(precision_)) return {};
  return Error(StatusCode::kUnsupported, "%s cannot compute in %s%s", device_id_.name(),
               NameOf(precision_),
               options.precision ? "" : ", the file's default; ask for the precision fp32");
}

}  // namespace tiercel::lite
