// What a core can do, on every system. cores.cc counts them.

#include "dnn/platform/processor.h"

#include <algorithm>
#include <atomic>

#include "dnn/platform/sysctl.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif
#ifdef __linux__
#include <sys/auxv.h>
#include <unistd.h>
#endif

namespace tiercel::platform {

#if defined(__x86_64__)

namespace {

enum Level { kUnknown, kSse2, kAvx2, kAvx512, kVnni, kBf16, kZen4 };

struct Cpuid {
  // All zeros for a leaf that the processor lacks.
  explicit Cpuid(unsigned leaf, unsigned part = 0) {
    __get_cpuid_count(leaf, part, &a, &b, &c, &d);
  }

  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
};

bool HasAll(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// __builtin_cpu_supports needs a library that Clang lacks on Windows, and F16C needs Clang 19.
Level ReadLevel() {
  if (!HasAll(Cpuid(1).c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return kSse2;
  // The registers that the operating system saves.
  constexpr unsigned kYmm = 0x06;
  constexpr unsigned kZmm = 0xe0;
  unsigned saved = 0;
  asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  const Cpuid features(7);
  if (!HasAll(saved, kYmm) || !HasAll(features.b, bit_AVX2 | bit_BMI | bit_BMI2)) return kSse2;
  if (!HasAll(saved, kZmm) ||
      !HasAll(features.b, bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL))
    return kAvx2;
  if (!HasAll(features.c, bit_AVX512VNNI)) return kAvx512;
  if (features.a < 1 || !HasAll(Cpuid(7, 1).a, bit_AVX512BF16)) return kVnni;
  return Cpuid(0).b == signature_AMD_ebx ? kZen4 : kBf16;
}

// Each cpuid leaves a virtual machine for a while.
Level CachedLevel() {
  static constinit std::atomic<Level> level = kUnknown;
  if (level == kUnknown) level = ReadLevel();
  return level;
}

}  // namespace

bool HasAvx2() { return CachedLevel() >= kAvx2; }
bool HasAvx512() { return CachedLevel() >= kAvx512; }
bool HasVnni() { return CachedLevel() >= kVnni; }
bool HasBf16() { return CachedLevel() >= kBf16; }
bool IsZen4() { return CachedLevel() >= kZen4; }

bool HasAvxVnni() {
  constexpr unsigned kAvxVnni = 1 << 4;
  return HasAvx2() && Cpuid(7).a >= 1 && HasAll(Cpuid(7, 1).a, kAvxVnni);
}

uint64_t FloatMode() {
  constexpr uint32_t kExceptionFlags = 0x3f;  // The part of MXCSR that is no setting.
  return __builtin_ia32_stmxcsr() & ~kExceptionFlags;
}

void SetFloatMode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(mode)); }

#elif defined(__aarch64__)

namespace {

// By Apple's name, or by its bit in Linux's first or second word, which not every C library names.
bool HasFeature([[maybe_unused]] const char* name, [[maybe_unused]] int word,
                [[maybe_unused]] int bit) {
#ifdef __APPLE__
  return Sysctl(name) != 0;
#else
  return (getauxval(word == 1 ? AT_HWCAP : AT_HWCAP2) >> bit & 1) != 0;
#endif
}

}  // namespace

bool HasDotProduct() { return HasFeature("hw.optional.arm.FEAT_DotProd", 1, 20); }
bool HasFp16() { return HasDotProduct() && HasFeature("hw.optional.arm.FEAT_FP16", 1, 10); }
bool HasFp16Product() { return HasFp16() && HasFeature("hw.optional.arm.FEAT_FHM", 1, 23); }
bool HasMatrixProduct() {
  return HasFp16Product() && HasFeature("hw.optional.arm.FEAT_I8MM", 2, 13);
}
bool HasBf16() { return HasMatrixProduct() && HasFeature("hw.optional.arm.FEAT_BF16", 2, 14); }
bool HasSme2() { return HasBf16() && HasFeature("hw.optional.arm.FEAT_SME2", 2, 37); }

uint64_t FloatMode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

void SetFloatMode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }

#else

// WebAssembly has only one.
uint64_t FloatMode() { return 0; }
void SetFloatMode(uint64_t /*mode*/) {}

#endif

int64_t Level2CacheBytes() {
#if defined(__GLIBC__)
  return sysconf(_SC_LEVEL2_CACHE_SIZE);
#elif defined(__x86_64__)
  return int64_t{Cpuid(0x80000006).c >> 16} << 10;
#elif defined(__APPLE__)
  return Sysctl("hw.perflevel0.l2cachesize") /
         std::max<int64_t>(Sysctl("hw.perflevel0.cpusperl2"), 1);
#else
  return 0;
#endif
}

}  // namespace tiercel::platform
