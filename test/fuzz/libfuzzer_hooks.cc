// What libFuzzer calls. TIERCEL_FUZZ_TARGET names the reader.

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "test/fuzz/mutators.h"
#include "test/fuzz/targets.h"

namespace tiercel::fuzz {
namespace {

const Target& Chosen() {
  static const char* const kName = std::getenv("TIERCEL_FUZZ_TARGET");
  const auto found = std::ranges::find(Targets(), kName != nullptr ? kName : "", &Target::name);
  if (found == Targets().end()) throw std::invalid_argument("TIERCEL_FUZZ_TARGET names no target");
  return *found;
}

std::string_view View(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

size_t Mutate(std::string_view given, std::string_view donor, unsigned seed, uint8_t* target,
              size_t capacity) {
  Random random(seed);
  std::string file(given);
  const Encoding encoding = random() % 8 == 0 ? Encoding::kBytes : Chosen().encoding;
  if (encoding == Encoding::kProtobuf) {
    file = MutateProtobuf(file, donor, random);
  } else if (encoding == Encoding::kFlatBuffer) {
    file = MutateFlatBuffer(file, random);
  } else {
    file = MutateBytes(file);
  }
  return file.copy(reinterpret_cast<char*>(target), capacity);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Chosen().read(View(data, size));
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  return Mutate(View(data, size), {}, seed, data, capacity);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* donor,
                                            size_t donor_size, uint8_t* target, size_t capacity,
                                            unsigned seed) {
  return Mutate(View(data, size), View(donor, donor_size), seed, target, capacity);
}

}  // namespace tiercel::fuzz
