#include "lite/exec/boundary.h"

#include <algorithm>
#include <cstring>
#include <optional>

namespace tiercel::lite {
namespace {

constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;

const char* NameOf(ValueKind kind) {
  constexpr const char* kNames[] = {"a tensor", "a sequence", "an optional", "a map"};
  return kNames[static_cast<int>(kind)];
}

// The type of a value, or of a part of one.
struct ValueType {
  ValueKind kind() const { return containers.empty() ? ValueKind::kTensor : containers[0]; }
  ValueType Item(size_t index) const {
    if (kind() == ValueKind::kMap && index == 0) return {key_type, {}, key_type};
    return {Unboxed(type), containers.subspan(1), key_type};
  }

  DType type;
  std::span<const ValueKind> containers;
  DType key_type;
};

class Boundary {
 public:
  Boundary(const Transfers& transfers, RunStore& store)
      : transfers_(transfers), model_(transfers.model()), store_(store) {}

  // Gives a handle.
  Result<int64_t> Import(const Tensor* given, const ValueType& expected) {
    const ValueKind kind = expected.kind();
    if (kind == ValueKind::kOptional) return ImportOptional(given, expected);
    if (given->kind() != kind)
      return Error(kInvalid, "expected %s, found %s", NameOf(kind), NameOf(given->kind()));
    if (kind == ValueKind::kTensor) return ImportTensor(*given, expected.type);
    Vector<int64_t> handles(model_.host());
    TIERCEL_TRY(handles.Resize(given->items().size()));
    for (size_t i = 0; i < handles.size(); ++i) {
      Result<int64_t> handle = Import(given->items()[i].get(), expected.Item(i));
      if (!handle.ok()) return std::move(handle).status().In("item %zu", i);
      handles[i] = *handle;
    }
    return BoxFromHost(expected.type, {static_cast<int64_t>(handles.size())}, handles.data());
  }

  Result<Shared<Tensor>> Export(const TensorRef& value, const ValueType& type) {
    Buffer scratch;
    TIERCEL_ASSIGN(const TensorRef dense, transfers_.FetchDense(value, scratch));
    if (value.desc.type != type.type)
      return Error(StatusCode::kInvalidModel, "its type is not the declared one");
    if (type.kind() == ValueKind::kTensor) return CopyToTensor(dense, model_, store_.strings());
    std::span handles(static_cast<const int64_t*>(dense.data), dense.desc.elements());
    if (type.kind() != ValueKind::kSequence &&
        handles.size() != (type.kind() == ValueKind::kMap ? 2 : 1)) {
      return Error(StatusCode::kInvalidModel, "%s cannot have %zu parts", NameOf(type.kind()),
                   handles.size());
    }
    if (type.kind() == ValueKind::kOptional && handles[0] == 0) handles = {};
    TIERCEL_ASSIGN(Shared<Tensor> container,
                   Tensor::Container(model_.host_memory(), type.kind(), handles.size()));
    for (size_t i = 0; i < handles.size(); ++i) {
      const bool keys = type.kind() == ValueKind::kMap && i == 0;
      if (keys && last_keys_handle_ == handles[0]) {
        container->items()[0] = last_keys_;
        continue;
      }
      TIERCEL_ASSIGN(const TensorRef item, store_.Unbox(handles[i], type.Item(i).type));
      TIERCEL_ASSIGN(container->items()[i], Export(item, type.Item(i)));
      if (!keys) continue;
      last_keys_handle_ = handles[0];
      last_keys_ = container->items()[0];
    }
    return container;
  }

 private:
  Result<int64_t> BoxFromHost(DType type, const Dims& shape, void* data) {
    return store_.Box({TensorDesc::Dense(type, shape), data}, CopyDirection::kToDevice);
  }

  Result<int64_t> ImportOptional(const Tensor* given, const ValueType& expected) {
    if (given != nullptr && given->kind() == ValueKind::kOptional) {
      given = given->items().empty() ? nullptr : given->items()[0].get();
    }
    int64_t handle = 0;
    if (given != nullptr) {
      TIERCEL_ASSIGN(handle, Import(given, expected.Item(0)));
    }
    return BoxFromHost(expected.type, {}, &handle);
  }

  Result<int64_t> ImportTensor(const Tensor& given, DType type) {
    const TensorDesc& desc = given.desc();
    if (desc.type != type)
      return Error(kInvalid, "expected %s, found %s", tiercel::NameOf(type),
                   tiercel::NameOf(desc.type));
    TIERCEL_TRY(CheckDevice(model_, given));
    if (type != DType::kString) {
      return store_.Box({desc, given.data()}, given.device().is_cpu()
                                                  ? CopyDirection::kToDevice
                                                  : CopyDirection::kWithinDevice);
    }
    Vector<int64_t> numbers(model_.host());
    TIERCEL_TRY(numbers.Resize(desc.elements()));
    CopyDense({desc, given.data()}, numbers.data());
    for (int64_t& number : numbers) {
      const auto* text = reinterpret_cast<const char*>(number);
      if (text == nullptr) return Error(kInvalid, "string %td is NULL", &number - numbers.data());
      TIERCEL_ASSIGN(number, store_.strings().Intern(text));
    }
    return BoxFromHost(type, desc.shape, numbers.data());
  }

  const Transfers& transfers_;
  const Model& model_;
  RunStore& store_;
  // A classifier gives a map for each row, and they share their keys.
  std::optional<int64_t> last_keys_handle_;
  Shared<Tensor> last_keys_;
};

ValueType TypeOf(const format::ValueInfo& declared) {
  return {declared.type, declared.containers, declared.key_type};
}

}  // namespace

Status CheckDevice(const Model& model, const Tensor& tensor) {
  if (tensor.device().is_cpu() || tensor.device() == model.device_id()) return {};
  return Error(kInvalid,
               "expected a tensor on the host or on the model's device, %s, found one on %s",
               model.device_id().name(), tensor.device().name());
}

Result<TensorRef> ImportValue(const Tensor* given, const format::ValueInfo& declared,
                              const Transfers& transfers, RunStore& store) {
  Result<int64_t> handle = Boundary(transfers, store).Import(given, TypeOf(declared));
  if (!handle.ok()) return std::move(handle).status().In("input '%s'", declared.name);
  return store.Unbox(*handle, declared.type);
}

Result<Shared<Tensor>> ExportValue(const TensorRef& value, const format::ValueInfo& declared,
                                   const Transfers& transfers, RunStore& store) {
  Result<Shared<Tensor>> tensor = Boundary(transfers, store).Export(value, TypeOf(declared));
  if (!tensor.ok()) return std::move(tensor).status().In("output '%s'", declared.name);
  return tensor;
}

Result<Shared<Tensor>> CopyToTensor(const TensorRef& value, const Model& model,
                                    const StringTable& strings) {
  TIERCEL_ASSIGN(Shared<Tensor> tensor, Tensor::OnHost(model.host_memory(), value.desc));
  if (value.desc.type != DType::kString) {
    TIERCEL_TRY(tensor->Write(value.data, value.desc.dense_bytes()));
    return tensor;
  }
  const std::span numbers(static_cast<const int64_t*>(value.data), value.desc.elements());
  size_t bytes = 0;
  for (const int64_t number : numbers) {
    TIERCEL_ASSIGN(const std::string_view text, strings.Find(number));
    bytes += text.size() + 1;
  }
  TIERCEL_ASSIGN(char* next, tensor->ReserveText(bytes));
  for (size_t i = 0; i < numbers.size(); ++i) {
    const std::string_view text = *strings.Find(numbers[i]);
    // A string takes 8 bytes even where a pointer takes 4.
    const uint64_t address = reinterpret_cast<uintptr_t>(next);
    std::memcpy(static_cast<uint64_t*>(tensor->data()) + i, &address, sizeof(address));
    next = std::copy_n(text.data(), text.size() + 1, next);
  }
  return tensor;
}

}  // namespace tiercel::lite
