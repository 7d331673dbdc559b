// A safetensors file is the length of its header in 8 bytes, the header as JSON, and the elements.

#include "serialization/huggingface/safetensors.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <utility>

#include "dnn/core/elements.h"
#include "dnn/core/tensor_desc.h"
#include "serialization/huggingface/json.h"
#include "serialization/lowering/failure.h"
#include "serialization/lowering/foreign_files.h"

namespace tiercel::huggingface {
namespace {

using lowering::InputFile;
using lowering::Invalid;

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.

std::string ReadText(const InputFile& file, size_t offset, size_t count) {
  std::string text(count, '\0');
  const Status status = file.ReadInto(offset, std::as_writable_bytes(std::span(text)));
  if (!status.ok()) lowering::Throw(status);
  return text;
}

std::string ReadHeader(const InputFile& file) {
  const std::string start = ReadText(file, 0, std::min(file.size(), lowering::kIdentifyingBytes));
  uint64_t length = 0;
  if (start.size() <= sizeof(length) || start[sizeof(length)] != '{') {
    const char* found = lowering::IdentifyForeignFile(start);
    Invalid("expected a safetensors file, found %s", found != nullptr ? found : "something else");
  }
  std::memcpy(&length, start.data(), sizeof(length));
  if (length > std::min<uint64_t>(kMaxHeaderBytes, file.size() - sizeof(length))) {
    Invalid("a header of %" PRIu64 " bytes is too long: the file is damaged or cut short", length);
  }
  return ReadText(file, sizeof(length), length);
}

DType FloatType(const std::string& name) {
  if (name == "F32") return DType::kFloat32;
  if (name == "F16") return DType::kFloat16;
  if (name == "BF16") return DType::kBFloat16;
  return name == "F64" ? DType::kFloat64 : DType::kUndefined;
}

// Its offset counts from the end of the header, after which there are `available` bytes.
Checkpoint::Entry ReadEntry(const Object& described, size_t available) {
  Checkpoint::Entry entry = {described.Text("dtype"), described.Counts("shape")};
  const std::vector<int64_t> range = described.Counts("data_offsets");
  if (range.size() != 2 || range[0] > range[1]) Invalid("expected a start and an end as offsets");
  if (std::cmp_greater(range[1], available)) Invalid("it ends past the file, which is cut short");
  entry.offset = range[0];
  entry.bytes = range[1] - range[0];
  if (entry.shape.size() > kMaxRank || !IsValidShape(entry.shape))
    Invalid("its shape is too large");
  const size_t width = SizeOf(FloatType(entry.type));
  if (width != 0 && entry.bytes != ElementCount(entry.shape) * width) {
    Invalid("%zu bytes do not make %s %s", entry.bytes, entry.type.c_str(),
            DimsText(entry.shape).c_str());
  }
  return entry;
}

}  // namespace

void Checkpoint::Add(const std::string& name, InputFile file) {
  lowering::Within(name, [&] {
    const std::string text = ReadHeader(file);
    const size_t start = sizeof(uint64_t) + text.size();
    const Object header = Object::Parse(text);
    size_t unclaimed = file.size() - start;
    for (const std::string& key : header.Keys()) {
      if (key == "__metadata__") continue;
      Entry entry = lowering::Within("tensor '" + key + "'", [&] {
        return ReadEntry(header.Child(key), file.size() - start);
      });
      // Or else a small file could stand for a huge model.
      if (entry.bytes > unclaimed) Invalid("its tensors overlap");
      unclaimed -= entry.bytes;
      entry.file = files_.size();
      entry.offset += start;
      if (!entries_.emplace(key, std::move(entry)).second)
        Invalid("tensor '%s' is in another shard too", key.c_str());
    }
  });
  files_.push_back({name, std::move(file)});
}

DType Checkpoint::Require(const std::string& name, const std::vector<int64_t>& shape) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) Invalid("the weights lack the tensor '%s'", name.c_str());
  const Entry& entry = found->second;
  const DType type = FloatType(entry.type);
  if (type == DType::kUndefined) {
    lowering::Unsupported("expected tensor '%s' to hold floats of 16 bits or more, found %s",
                          name.c_str(), entry.type.c_str());
  }
  if (entry.shape != shape) {
    Invalid("expected tensor '%s' to have shape %s, as config.json implies, found %s", name.c_str(),
            DimsText(shape).c_str(), DimsText(entry.shape).c_str());
  }
  return type;
}

void Checkpoint::Read(const std::string& name, int64_t first_row, std::span<float> target) {
  Entry& entry = entries_.at(name);
  const File& file = files_[entry.file];
  const DType type = FloatType(entry.type);
  const graph::Bytes stored = lowering::Within(file.name, [&] {
    return lowering::Unwrap(file.contents.Read(
        entry.offset + entry.bytes / entry.shape[0] * first_row, target.size() * SizeOf(type)));
  });
  ConvertElements(stored.get(), type, target.data(), DType::kFloat32, std::ssize(target));
  entry.was_read = true;
}

}  // namespace tiercel::huggingface
