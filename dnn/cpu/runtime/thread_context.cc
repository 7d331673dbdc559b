#include "dnn/cpu/runtime/thread_context.h"

#include "dnn/platform/processor.h"

namespace tiercel::cpu {
namespace {

// Writing stalls the pipeline, and is seldom needed.
uint64_t ExchangeFloatMode(uint64_t mode) {
  const uint64_t before = platform::FloatMode();
  if (before != mode) platform::SetFloatMode(mode);
  return before;
}

}  // namespace

ThreadContext ThreadContext::OfThisThread() {
  return {InterruptScope::Current(), platform::FloatMode()};
}

UsingThreadContext::UsingThreadContext(const ThreadContext& context)
    : interrupt_(context.interrupt, InterruptScope::Role::kHelper),
      own_float_mode_(ExchangeFloatMode(context.float_mode)) {}

UsingThreadContext::~UsingThreadContext() { ExchangeFloatMode(own_float_mode_); }

}  // namespace tiercel::cpu
