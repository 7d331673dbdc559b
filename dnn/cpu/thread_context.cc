#include "dnn/cpu/thread_context.h"

namespace tiercel::cpu {
namespace {

#ifdef __x86_64__
constexpr uint32_t kExceptionFlags = 0x3f;  // The part of MXCSR that is no setting.

uint64_t FloatMode() { return __builtin_ia32_stmxcsr() & ~kExceptionFlags; }
void WriteFloatMode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(mode)); }
#else
uint64_t FloatMode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void WriteFloatMode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#endif

// Writing stalls the pipeline, and is seldom needed.
uint64_t ExchangeFloatMode(uint64_t mode) {
  const uint64_t before = FloatMode();
  if (before != mode) WriteFloatMode(mode);
  return before;
}

}  // namespace

ThreadContext ThreadContext::OfThisThread() { return {InterruptScope::Current(), FloatMode()}; }

UsingThreadContext::UsingThreadContext(const ThreadContext& context)
    : interrupt_(context.interrupt, InterruptScope::Role::kHelper),
      own_float_mode_(ExchangeFloatMode(context.float_mode)) {}

UsingThreadContext::~UsingThreadContext() { ExchangeFloatMode(own_float_mode_); }

}  // namespace tiercel::cpu
