#include "megengine_lite/ciphers.h"

#include <mbedtls/aes.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <mutex>
#include <numeric>

#include "megengine_lite/errors.h"
#include "megengine_lite/rc4.h"

namespace tiercel::megengine_lite {
namespace {

constexpr size_t kAesKeyBytes = 32;
constexpr size_t kAesBlockBytes = 16;

struct Cipher {
  std::function<Bytes(ByteSpan data, ByteSpan key)> decrypt;
  Bytes key;
};

// The data is an IV, blocks of AES-256-CBC, and the plain size as 8 big-endian bytes.
Bytes DecryptAes(ByteSpan data, ByteSpan key) {
  if (key.size() < kAesKeyBytes) {
    Fail("expected a key of 32 bytes, found " + std::to_string(key.size()));
  }
  constexpr size_t kFrameBytes = kAesBlockBytes + sizeof(uint64_t);
  constexpr const char* kMisshapen = "the data is cut short, or is not of this cipher";
  if (data.size() < kFrameBytes || (data.size() - kFrameBytes) % kAesBlockBytes != 0) {
    Fail(kMisshapen, TIERCEL_INVALID_MODEL);
  }
  uint64_t size = 0;
  for (const uint8_t byte : data.last(sizeof(size))) size = size << 8 | byte;
  Bytes plain(data.size() - kFrameBytes);
  if (size > plain.size()) Fail(kMisshapen, TIERCEL_INVALID_MODEL);

  std::array<uint8_t, kAesBlockBytes> iv;
  std::ranges::copy(data.first(iv.size()), iv.begin());
  mbedtls_aes_context aes;
  mbedtls_aes_init(&aes);
  const bool failed = mbedtls_aes_setkey_dec(&aes, key.data(), 8 * kAesKeyBytes) != 0 ||
                      mbedtls_aes_crypt_cbc(&aes, MBEDTLS_AES_DECRYPT, plain.size(), iv.data(),
                                            data.data() + iv.size(), plain.data()) != 0;
  mbedtls_aes_free(&aes);
  if (failed) Fail("Mbed TLS failed", TIERCEL_INTERNAL_ERROR);
  plain.resize(size);
  return plain;
}

Bytes DefaultAesKey() {
  Bytes key(kAesKeyBytes);
  std::iota(key.begin(), key.end(), 0);
  return key;
}

auto Adapt(LiteDecryptionFunc decrypt) {
  return [decrypt](ByteSpan data, ByteSpan key) {
    Bytes plain(decrypt(data.data(), data.size(), key.data(), key.size(), nullptr));
    if (plain.empty()) Fail("the function gave no bytes", TIERCEL_INVALID_MODEL);
    const size_t size = decrypt(data.data(), data.size(), key.data(), key.size(), plain.data());
    // Lite ignores the second result, so some functions give none.
    if (size != 0 && size < plain.size()) plain.resize(size);
    return plain;
  };
}

struct Ciphers {
  static Ciphers& Get() {
    static auto& ciphers = *new Ciphers;
    return ciphers;
  }

  Cipher& At(const std::string& name) {
    const auto found = by_name.find(name);
    if (found == by_name.end()) {
      Fail("no cipher is named " + Quoted(name) + ": call LITE_register_decryption_and_key first");
    }
    return found->second;
  }

  std::mutex mutex;
  std::map<std::string, Cipher> by_name = {
      {"AES_default", {DecryptAes, DefaultAesKey()}},
      {"RC4_default", {DecryptRc4, DefaultRc4Key()}},
      {"SIMPLE_FAST_RC4_default", {DecryptFastRc4, DefaultRc4Key()}},
  };
};

}  // namespace

void RegisterCipher(const std::string& name, LiteDecryptionFunc decrypt, ByteSpan key) {
  Ciphers& ciphers = Ciphers::Get();
  const std::lock_guard lock(ciphers.mutex);
  const Cipher cipher = {Adapt(NotNull(decrypt)), {key.begin(), key.end()}};
  if (!ciphers.by_name.emplace(name, cipher).second) {
    Fail("the cipher " + Quoted(name) + " exists: change it with LITE_update_decryption_or_key");
  }
}

void UpdateCipher(const std::string& name, LiteDecryptionFunc decrypt, ByteSpan key) {
  Ciphers& ciphers = Ciphers::Get();
  const std::lock_guard lock(ciphers.mutex);
  Cipher& cipher = ciphers.At(name);
  if (decrypt != nullptr) cipher.decrypt = Adapt(decrypt);
  if (!key.empty()) cipher.key.assign(key.begin(), key.end());
}

Bytes Decrypt(const std::string& name, ByteSpan data) {
  Ciphers& ciphers = Ciphers::Get();
  std::unique_lock lock(ciphers.mutex);
  const Cipher cipher = ciphers.At(name);
  lock.unlock();
  try {
    return cipher.decrypt(data, cipher.key);
  } catch (const Failure& failure) {
    Fail("cannot decrypt with " + Quoted(name) + ": " + failure.what(), failure.code());
  }
}

}  // namespace tiercel::megengine_lite
