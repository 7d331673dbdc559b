#include <gtest/gtest.h>

#include <latch>
#include <thread>
#include <vector>

#include "tiercel/tiercel_convert.hpp"

namespace tiercel {
namespace {

Model LoadDigits(int threads) {
  return LoadAny("examples/digits/digits.onnx", {.threads = threads});
}

std::vector<float> Classify(Session& session, int64_t batch) {
  const Tensor input = Tensor::Create(TIERCEL_FLOAT32, {batch, 1, 8, 8});
  for (size_t i = 0; i < input.element_count(); ++i) input.data<float>()[i] = i % 11 / 11.0f;
  const Tensor output = session.Run({{"input", input}})[0].tensor;
  return {output.data<float>(), output.data<float>() + output.element_count()};
}

TEST(Threads, SixteenWithMixedShapesGiveTheResultsOfOne) {
  // The larger batches are worth splitting among the pool's threads.
  const std::vector<int64_t> batches = {1, 2, 3, 7, 20, 48};
  std::vector<std::vector<float>> expected;
  expected.reserve(batches.size());
  Session alone(LoadDigits(1));
  for (const int64_t batch : batches) expected.push_back(Classify(alone, batch));

  // The model has not run yet, so the threads also race to pack its weights.
  constexpr size_t kThreads = 16;
  const Model model = LoadDigits(3);
  std::latch start(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (size_t t = 0; t < kThreads; ++t) {
    threads[t] = std::jthread([&, t] {
      Session session(model);
      start.arrive_and_wait();
      for (size_t run = t; run < t + 2 * batches.size(); ++run) {
        EXPECT_EQ(Classify(session, batches[run % batches.size()]), expected[run % batches.size()]);
      }
    });
  }
}

}  // namespace
}  // namespace tiercel
