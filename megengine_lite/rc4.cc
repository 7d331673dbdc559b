#include "megengine_lite/rc4.h"

#include <array>
#include <cstring>
#include <numeric>
#include <string_view>
#include <utility>

#include "megengine_lite/errors.h"

namespace tiercel::megengine_lite {
namespace {

constexpr size_t kWord = sizeof(uint64_t);

uint64_t WordAt(ByteSpan bytes, size_t position) {
  uint64_t word = 0;
  std::memcpy(&word, &bytes[position], kWord);
  return word;
}

// RC4's key schedule, with the output function of RC4+.
class Stream {
 public:
  explicit Stream(uint64_t key) {
    std::iota(state_.begin(), state_.end(), 0);
    uint8_t other = 0;
    for (size_t i = 0; i < state_.size(); ++i) {
      other += state_[i] + static_cast<uint8_t>(key >> (i % kWord * 8));
      std::swap(state_[i], state_[other]);
    }
    Skip(768);
    Skip(Next());
  }

  void Mask(std::span<uint8_t> bytes) {
    for (uint8_t& byte : bytes) byte ^= Next();
  }

 private:
  uint8_t At(int index) const { return state_[index & 0xFF]; }

  uint8_t Next() {
    j_ += state_[++i_];
    std::swap(state_[i_], state_[j_]);
    const int mixed = At(i_ << 5 ^ j_ >> 3) + At(j_ << 5 ^ i_ >> 3);
    return (At(At(i_) + At(j_)) + At(mixed ^ 0xAA)) ^ At(j_ + At(i_));
  }

  void Skip(int count) {
    while (count-- > 0) Next();
  }

  std::array<uint8_t, 256> state_;
  uint8_t i_ = 0;
  uint8_t j_ = 0;
};

// The rounds of fast-hash, without its first and last steps.
uint64_t Checksum(ByteSpan bytes, uint64_t sum) {
  for (size_t position = 0; position < bytes.size(); position += kWord) {
    const uint64_t word = WordAt(bytes, position);
    const uint64_t mixed = (word ^ word >> 23) * 0x2127599bf4325c37;
    sum = (sum ^ mixed ^ mixed >> 47) * 0x880355f21e6d1965;
  }
  return sum;
}

void CheckSizes(ByteSpan data, ByteSpan key) {
  if (key.size() < 2 * kWord)
    Fail("expected a key of 16 bytes, found " + std::to_string(key.size()));
  if (data.empty() || data.size() % kWord != 0) {
    Fail("the data is cut short, or is not of this cipher", TIERCEL_INVALID_MODEL);
  }
}

uint64_t TakeLastWord(Bytes& bytes) {
  const uint64_t word = WordAt(bytes, bytes.size() - kWord);
  bytes.resize(bytes.size() - kWord);
  return word;
}

void Verify(ByteSpan bytes, uint64_t seed, uint64_t expected) {
  if (Checksum(bytes, seed) != expected) {
    Fail("the key is wrong, or the data is damaged", TIERCEL_INVALID_MODEL);
  }
}

}  // namespace

Bytes DecryptRc4(ByteSpan data, ByteSpan key) {
  CheckSizes(data, key);
  const uint64_t seed = WordAt(key, 0);
  Bytes bytes(data.begin(), data.end());
  Stream(WordAt(key, kWord)).Mask(bytes);
  const uint64_t last = TakeLastWord(bytes);
  const uint64_t plain_sum = last ^ Checksum(bytes, seed);
  Stream(plain_sum).Mask(bytes);
  Verify(bytes, seed, plain_sum);
  return bytes;
}

Bytes DecryptFastRc4(ByteSpan data, ByteSpan key) {
  CheckSizes(data, key);
  Bytes bytes(data.begin(), data.end());
  const uint64_t sum = TakeLastWord(bytes);
  Verify(bytes, WordAt(key, 0), sum);
  Stream(WordAt(key, kWord)).Mask(bytes);
  return bytes;
}

Bytes DefaultRc4Key() {
  constexpr std::string_view kKey = "liejgfkh|\x7f~yx}{z";
  return {kKey.begin(), kKey.end()};
}

}  // namespace tiercel::megengine_lite
