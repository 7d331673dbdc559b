#include "serialization/format/header.h"

#ifdef __wasm_simd128__
#include <arm_neon.h>  // xxHash would include Emscripten's inside `extern "C"`, and fail.
#endif
#include <xxhash.h>

#include <cinttypes>
#include <cstring>
#include <new>

namespace tiercel::format {

bool StartsWithMagic(std::span<const std::byte> bytes) {
  return bytes.size() >= sizeof(kMagic) && std::memcmp(bytes.data(), kMagic, sizeof(kMagic)) == 0;
}

uint64_t Checksum(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

RunningChecksum::RunningChecksum() {
  static_assert(sizeof(state_) == sizeof(XXH3_state_t));
  XXH3_64bits_reset(new (state_) XXH3_state_t());
}

void RunningChecksum::Add(std::span<const std::byte> piece) {
  XXH3_64bits_update(reinterpret_cast<XXH3_state_t*>(state_), piece.data(), piece.size());
}

uint64_t RunningChecksum::value() const {
  return XXH3_64bits_digest(reinterpret_cast<const XXH3_state_t*>(state_));
}

Status VerifyChecksum(const char* section, uint64_t expected, uint64_t found) {
  if (expected == found) return {};
  return Error(StatusCode::kInvalidModel,
               "the file is damaged: expected checksum %016" PRIx64
               " for its %s, found %016" PRIx64,
               expected, section, found);
}

uint64_t HeaderChecksum(const Header& header) {
  return Checksum(std::as_bytes(std::span(&header, 1)).first(offsetof(Header, header_checksum)));
}

}  // namespace tiercel::format
