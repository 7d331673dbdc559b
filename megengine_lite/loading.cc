#include "megengine_lite/loading.h"

#include <map>
#include <mutex>
#include <tuple>

#include "megengine_lite/errors.h"
#include "megengine_lite/parsers.h"
#include "serialization/format/file_bytes.h"
#include "serialization/mge/package/package.h"
#include "tiercel/tiercel_convert.hpp"

namespace tiercel::megengine_lite {
namespace {

constexpr size_t kAlignment = 64;  // What tiercel_allocator promises.

ByteSpan SpanOf(const mge::Package::Part& part) {
  return {reinterpret_cast<const uint8_t*>(part.bytes.data()), part.bytes.size()};
}

// Noise from a wrong key shows only as damage to whatever reads it.
template <class Read>
auto BlamingKey(const std::string& cipher, const std::string& what, const Read& read) {
  try {
    return read();
  } catch (const Failure& failure) {
    const bool may_be_key = !cipher.empty() && failure.code() == TIERCEL_INVALID_MODEL;
    Fail(
        (may_be_key ? "the key of " + Quoted(cipher) + " is wrong, or the file is damaged: " : "") +
            what + failure.what(),
        failure.code());
  }
}

void ReadSettings(const mge::Package& package, Settings& settings) {
  const std::string& cipher = package.settings.cipher;
  const ByteSpan stored = SpanOf(package.settings);
  const Bytes text = cipher.empty() ? Bytes(stored.begin(), stored.end()) : Decrypt(cipher, stored);
  Settings parsed = settings;
  BlamingKey(cipher, "the package's settings: ", [&] {
    Parse(package.parser, text, package.name, parsed);
  });
  if (!settings.keeps_own_config) {
    settings = std::move(parsed);
    return;
  }
  // Lite takes these even so.
  settings.device_id = parsed.device_id;
  settings.threads = parsed.threads;
  settings.is_inplace = parsed.is_inplace;
  settings.extra_info = parsed.extra_info;
}

// The functions have no context to free, so each pair gets one allocator that lasts for ever, and
// so outlives an arena that other networks share.
const tiercel_allocator* AllocatorOf(const Settings& settings) {
  using Functions = std::tuple<LiteAllocate, LiteFree, int>;
  static std::mutex mutex;
  static auto& allocators = *new std::map<Functions, tiercel_allocator>;
  if (settings.allocate == nullptr) return nullptr;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] =
      allocators.try_emplace({settings.allocate, settings.free, settings.device_id});
  if (is_new) {
    entry->second = {const_cast<Functions*>(&entry->first),
                     [](void* context, size_t bytes) {
                       const auto& [allocate, free, id] = *static_cast<Functions*>(context);
                       return allocate(LITE_CPU, id, bytes, kAlignment);
                     },
                     [](void* context, void* block, size_t /*bytes*/) {
                       const auto& [allocate, free, id] = *static_cast<Functions*>(context);
                       free(LITE_CPU, id, block);
                     }};
  }
  return &entry->second;
}

ModelOptions OptionsOf(const Settings& settings) {
  settings.Check();
  ModelOptions options;
  options.device = settings.DeviceName();
  options.threads = static_cast<int32_t>(std::max<size_t>(settings.threads, 1));
  options.allocator = AllocatorOf(settings);
  return options;
}

// At most that many of its first bytes.
Bytes ReadFile(const std::string& path, size_t most) {
  Result<format::FileBytes> file = format::FileBytes::Open(path.c_str());
  if (!file.ok()) Fail(std::move(file).status().In("%s", path.c_str()));
  Bytes bytes(std::min<size_t>(file->size(), most));
  Status read = file->Read(0, std::as_writable_bytes(std::span(bytes)));
  if (!read.ok()) Fail(std::move(read).In("%s", path.c_str()));
  return bytes;
}

}  // namespace

PlainModel::PlainModel(ByteSpan file, Settings& settings)
    : cipher_(settings.bare_cipher), bytes_(file) {
  mge::Package package;
  if (mge::IsPackage(std::as_bytes(file))) {
    Result<mge::Package> read = mge::ReadPackage(std::as_bytes(file));
    if (!read.ok()) Fail(std::move(read).status());
    package = std::move(*read);
    if (!package.settings.bytes.empty()) ReadSettings(package, settings);
    cipher_ = package.model.cipher;
    bytes_ = SpanOf(package.model);
  }
  if (cipher_.empty() && !package.copy) return;
  own_ = cipher_.empty() ? Bytes(bytes_.begin(), bytes_.end()) : Decrypt(cipher_, bytes_);
  bytes_ = own_;
}

Model PlainModel::Load(const Settings& settings) const {
  ModelOptions options = OptionsOf(settings);
  options.copy_file = tiercel_is_tier_data(bytes_.data(), bytes_.size()) != 0;
  const std::shared_ptr<const void> borrowed(std::shared_ptr<void>(), bytes_.data());
  return BlamingKey(cipher_, "", [&] { return LoadAnyMemory(borrowed, bytes_.size(), options); });
}

Model LoadModel(ByteSpan file, Settings& settings) {
  return PlainModel(file, settings).Load(settings);
}

Model LoadModel(const std::string& path, Settings& settings) {
  constexpr size_t kOpening = 64;
  const Bytes opening = ReadFile(path, kOpening);
  if (!settings.bare_cipher.empty() || mge::IsPackage(std::as_bytes(std::span(opening))))
    return LoadModel(ReadFile(path, SIZE_MAX), settings);
  // The converter reads a path in parts, and so holds the weights fewer times.
  return LoadAny(path, OptionsOf(settings));
}

}  // namespace tiercel::megengine_lite
