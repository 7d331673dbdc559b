#include <atomic>
#include <cstdlib>

#include "dnn/core/allocator.h"
#include "test/runtime/harness.h"

namespace {

std::atomic<int64_t> system_allocations = 0;

}  // namespace

// The linker sends the runtime's calls here; see BUILD.
extern "C" {
void* __real_malloc(size_t bytes);
void* __wrap_malloc(size_t bytes) {
  ++system_allocations;
  return __real_malloc(bytes);
}
int __real_posix_memalign(void** block, size_t alignment, size_t bytes);
int __wrap_posix_memalign(void** block, size_t alignment, size_t bytes) {
  ++system_allocations;
  return __real_posix_memalign(block, alignment, bytes);
}
}

namespace tiercel::test {
namespace {

// A caller's allocator that can be told to fail.
struct CountingAllocator {
  static void* Allocate(void* context, size_t bytes) {
    auto& self = *static_cast<CountingAllocator*>(context);
    if (self.calls++ == self.failing_call) return nullptr;
    self.bytes_held += bytes;
    return SystemMemory().allocate(nullptr, bytes);
  }
  static void Free(void* context, void* block, size_t bytes) {
    static_cast<CountingAllocator*>(context)->bytes_held -= bytes;
    SystemMemory().free(nullptr, block, bytes);
  }

  int64_t calls = 0;
  int64_t failing_call = -1;
  size_t bytes_held = 0;
  tiercel_allocator hooks = {this, Allocate, Free};
};

// A product, a size that depends on data and a loop with a scan: every kind of memory a run uses.
class Memory : public testing::Test {
 protected:
  Memory() {
    Builder& b = g.builder;
    Value* x = g.Add(MatMulOp{}, {g.Input("x", {-1, 2}), g.Weights({2, 2}, {1, 1, 1, 1})});
    Value* count = Must(b.AddNode(NonZeroOp{}, {x}))->output(1);
    Value* sum = g.Add(ReduceOp{}, {g.Add(IotaOp{}, {count}), b.Integers({0})});
    const auto body = [&](Builder& inner, const Values& p) {
      return Values{p[1], Must(inner.Apply(Opcode::kAdd, {p[2], sum})), p[2]};
    };
    g.Outputs({Must(b.Loop(b.Integer(3), b.Scalar(DType::kBool, 1), {sum}, body))[1]});
    bytes = g.Bytes();
  }

  TestGraph g;
  std::string bytes;
  CountingAllocator allocator;
  const NamedTensors inputs = {{"x", Counting({2, 2})}};
  const Integers expected = {6, 12, 18};
};

TEST_F(Memory, AWarmRunWithTheCallersBuffersAllocatesNothing) {
  Session session(LoadBytes(bytes, {.allocator = &allocator.hooks}));
  int64_t result[3] = {};
  NamedTensors outputs = {{"y0", Tensor::Wrap(result, {3})}};
  const int64_t cold = system_allocations;
  session.Run(inputs, outputs);
  const int64_t warm = system_allocations;
  const int64_t calls = allocator.calls;
  ASSERT_GT(warm, cold);
  for (int i = 0; i < 3; ++i) session.Run(inputs, outputs);
  EXPECT_EQ(system_allocations, warm);
  EXPECT_EQ(allocator.calls, calls);
  EXPECT_EQ(Read<int64_t>(outputs[0]), expected);
}

TEST_F(Memory, EachAllocationMayFailWithoutALeakAndTheNextAttemptWorks) {
  // Tries once more after running out of memory, on the objects that exist so far.
  const auto persist = [](const auto& call) {
    try {
      return call();
    } catch (const v1::Error& error) {
      EXPECT_EQ(error.code(), TIERCEL_OUT_OF_MEMORY) << error.what();
      return call();
    }
  };
  for (allocator.failing_call = 0; allocator.failing_call <= allocator.calls;
       ++allocator.failing_call) {
    allocator.calls = 0;
    {
      const Model model =
          persist([&] { return LoadBytes(bytes, {.allocator = &allocator.hooks}); });
      Session session = persist([&] { return Session(model); });
      ASSERT_EQ(Read<int64_t>(persist([&] { return session.Run(inputs); })[0]), expected);
    }
    ASSERT_EQ(allocator.bytes_held, 0) << "after failing call " << allocator.failing_call;
  }
  EXPECT_GT(allocator.failing_call, 30);
}

TEST_F(Memory, OverTheLimitARunFailsAndASmallerOneSucceeds) {
  Session session(LoadBytes(bytes, {.host_memory_limit = 1 << 20}));
  EXPECT_THAT(
      FailureOf(TIERCEL_OUT_OF_MEMORY, [&] { session.Run({{"x", Counting({1 << 18, 2})}}); }),
      testing::HasSubstr("1048576 are allowed"));
  EXPECT_EQ(Read<int64_t>(session.Run(inputs)[0]), expected);
}

TEST_F(Memory, AnOutputOutlivesItsModelWithoutHoldingIt) {
  const auto copy = std::make_shared<std::string>(bytes);
  const NamedTensors outputs =
      Session(Model::LoadMemory({copy, copy->data()}, copy->size())).Run(inputs);
  EXPECT_EQ(copy.use_count(), 1);
  EXPECT_EQ(Read<int64_t>(outputs[0]), expected);
}

}  // namespace
}  // namespace tiercel::test
