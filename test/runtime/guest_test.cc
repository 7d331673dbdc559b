// How the runtime behaves in its host's process: interrupts, forks and floating-point modes.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <cmath>
#include <semaphore>
#include <thread>

#include "dnn/core/allocator.h"
#include "test/runtime/harness.h"

namespace tiercel::test {
namespace {

// Wraps one value, so that a huge input takes no memory.
Tensor Ones(const Integers& shape) {
  static constexpr float kOne = 1;
  return Tensor::Wrap(&kOne, shape, Integers(shape.size(), 0));
}

// One step that takes many minutes, so that the test would time out were it not interrupted.
struct LongStep {
  const char* name;
  Op op;
  std::vector<Integers> inputs;
  Names disabled = {};
};

const Window kLine = {{1}, {1}, {0}, {0}};
const Window kPlane = {{1, 1}, {1, 1}, {0, 0}, {0, 0}};
const LongStep kLongSteps[] = {
    {"Conv", ConvOp{kPlane}, {{1, 2000, 2000, 4}, {1, 1000, 1000, 4}}},
    {"Depthwise", ConvOp{kLine, 2}, {{1, 4'000'000, 2}, {2, 50'000, 1}}},
    {"ReferencePool", PoolOp{.window = kPlane, .kernel = {400, 400}}, {{1, 3000, 3000, 1}}, {"*"}},
    {"SignalPool", PoolOp{.window = kLine, .kernel = {2'000'000}}, {{1, 8'000'000, 1}}},
    {"Attention", AttentionOp{}, {{1, 2'000'000, 1, 1}, {1, 200'000, 1, 1}, {1, 200'000, 1, 1}}},
    {"ReferenceMatMul", MatMulOp{}, {{1000, 10'000'000}, {10'000'000, 1000}}, {"*"}},
    {"ReferenceConv", ConvOp{kPlane}, {{1, 2000, 2000, 4}, {1, 1000, 1000, 4}}, {"*"}},
    {"ReferenceDft", DftOp{}, {{1, 999'983, 2}}, {"*"}},
};

class Interrupts : public testing::TestWithParam<std::tuple<LongStep, int>> {
 protected:
  Interrupts() {
    const auto& [step, threads] = GetParam();
    TestGraph g;
    Values values;
    for (const Integers& shape : step.inputs) {
      inputs.push_back({"x" + std::to_string(values.size()), Ones(shape)});
      values.push_back(g.Input(inputs.back().name, shape));
    }
    g.Outputs({g.Add(step.op, values)});
    session.emplace(LoadBytes(g.Bytes(), {.threads = threads, .disabled_kernels = step.disabled}));
  }

  NamedTensors inputs;
  std::optional<Session> session;
};

TEST_P(Interrupts, ATimeoutEndsALongStep) {
  session->SetTimeout(0.1);
  FailureOf(TIERCEL_TIMED_OUT, [&] { session->Run(inputs); });
}

TEST_P(Interrupts, APollEndsALongStep) {
  int polls = 0;
  const auto tenth = [](void* count) -> int { return ++*static_cast<int*>(count) == 10; };
  tiercel_session_set_cancel_poll(session->get(), tenth, &polls);
  FailureOf(TIERCEL_CANCELLED, [&] { session->Run(inputs); });
  EXPECT_EQ(polls, 10);
}

TEST_P(Interrupts, FreeingTheSessionEndsAnAsyncRun) {
  const std::shared_future<NamedTensors> result = session->RunAsync(inputs);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  session.reset();
  ASSERT_EQ(result.wait_for(std::chrono::seconds(0)), std::future_status::ready);
  FailureOf(TIERCEL_CANCELLED, [&] { result.get(); });
}

INSTANTIATE_TEST_SUITE_P(Steps, Interrupts,
                         testing::Combine(testing::ValuesIn(kLongSteps), testing::Values(1, 3)),
                         [](const auto& info) {
                           return std::get<0>(info.param).name +
                                  std::to_string(std::get<1>(info.param));
                         });

// y0 = x times a matrix of ones, with an allocator that calls `hook` when that matrix is packed.
class Packing : public testing::Test {
 protected:
  static constexpr int64_t kSide = 512;

  Packing() {
    g.Outputs({g.Add(MatMulOp{}, {g.Input("x", {1, kSide}),
                                  g.Weights({kSide, kSide}, Floats(kSide * kSide, 1))})});
  }
  Model Load(bool copied = false) {
    return LoadBytes(g.Bytes(), {.threads = 2, .allocator = &allocator, .copy_file = copied});
  }
  static bool Answers(Session& session) {
    return Read<float>(session.Run({{"x", Ones({1, kSide})}})[0]) == Floats(kSide, kSide);
  }

  TestGraph g;
  std::function<void()> hook;
  const tiercel_allocator allocator = {
      this,
      [](void* self, size_t bytes) {
        if (bytes >= kSide * kSide * sizeof(float)) {
          if (const auto once = std::exchange(static_cast<Packing*>(self)->hook, {})) once();
        }
        return SystemMemory().allocate(nullptr, bytes);
      },
      [](void*, void* block, size_t bytes) { SystemMemory().free(nullptr, block, bytes); }};
};

TEST_F(Packing, ThatIsCancelledLeavesNoHalfPackedWeight) {
  for (const bool copied : {false, true}) {
    Session session(Load(copied));
    hook = [&] { session.Cancel(); };
    FailureOf(TIERCEL_CANCELLED, [&] { Answers(session); });
    EXPECT_TRUE(Answers(session));
  }
}

TEST_F(Packing, MayRunTheModelAgainFromACallback) {
  Session outer(Load());
  Session inner(outer.model());
  bool answered = false;
  hook = [&] { answered = Answers(inner); };
  EXPECT_TRUE(Answers(outer) && answered && Answers(inner));
}

TEST_F(Packing, FreeingWaitsForACallbackUnlessThatIsWhoFrees) {
  const NamedTensors inputs = {{"x", Ones({1, kSide})}};
  std::optional<Session> session(Load());
  std::binary_semaphore called(0);
  std::atomic<bool> returned = false;
  session->RunAsync(inputs, {}, [&](const NamedTensors&, const std::exception_ptr&) {
    called.release();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    returned = true;
  });
  called.acquire();
  session.reset();
  EXPECT_TRUE(returned);

  session.emplace(LoadBytes(g.Bytes()));
  std::binary_semaphore started(0);
  session->RunAsync(inputs, {}, [&](const NamedTensors&, const std::exception_ptr&) {
    started.acquire();
    session.reset();
    called.release();
  });
  started.release();
  called.acquire();
  EXPECT_FALSE(session.has_value());
}

TEST_F(Packing, OnAnotherThreadDoesNotHangAForkedChild) {
  Session busy(Load());
  Session sharing(busy.model(), {.share_arena_with = &busy});
  std::binary_semaphore packing(0);
  std::binary_semaphore forked(0);
  hook = [&] {
    packing.release();
    forked.acquire();
  };
  std::jthread other([&] { EXPECT_TRUE(Answers(busy)); });
  packing.acquire();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    Session fresh(busy.model());
    _exit(Answers(fresh) && Answers(sharing) && Answers(busy) ? 0 : 1);
  }
  forked.release();
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Timeouts, AreReportedInTheLastStep) {
  TestGraph g;
  g.Outputs({g.Apply(Opcode::kNeg, {g.Input("x", {1})})});
  const auto dawdle = [](auto&&...) { std::this_thread::sleep_for(std::chrono::milliseconds(30)); };
  Session session(LoadBytes(g.Bytes(), {.observe = dawdle}));
  session.SetTimeout(0.029);
  FailureOf(TIERCEL_TIMED_OUT, [&] { session.Run({{"x", Ones({1})}}); });
}

TEST(FloatModes, OfTheCallerHoldOnAllThreads) {
  TestGraph g;
  g.Outputs({g.Apply(Opcode::kAdd, {g.Input("x", {-1}), g.Weights({1}, {1e-20f})})});
  const tiercel_thread_pool pool = {
      nullptr, [](void*, int32_t count, void (*task)(void*, int32_t), void* context) {
        std::vector<std::jthread> threads;
        for (int32_t i = 0; i < count; ++i) {
          threads.emplace_back([=] {
            std::fesetround(FE_TONEAREST);
            task(context, i);
            EXPECT_EQ(std::fegetround(), FE_TONEAREST);
          });
        }
      }};
  constexpr int64_t kCount = 1 << 22;
  for (const tiercel_thread_pool* threads : {&pool, static_cast<decltype(&pool)>(nullptr)}) {
    Session session(LoadBytes(g.Bytes(), {.threads = 3, .thread_pool = threads}));
    for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
      std::fesetround(mode);
      const Floats y = Read<float>(session.Run({{"x", Ones({kCount})}})[0]);
      std::fesetround(FE_TONEAREST);
      const float sum = mode == FE_UPWARD ? std::nextafter(1.0f, 2.0f) : 1.0f;
      EXPECT_EQ(std::ranges::count(y, sum), kCount);
    }
  }
}

}  // namespace
}  // namespace tiercel::test
