#include "dnn/testing/checker.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>

#include "dnn/reference/reference.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::check {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class HostDevice final : public Device {
 public:
  explicit HostDevice(std::span<const Algorithm> algorithms) : algorithms_(algorithms) {}

  const char* name() const override { return "host"; }
  bool is_host() const override { return true; }
  bool Supports(Precision /*precision*/) const override { return true; }
  std::span<const Algorithm> algorithms() const override { return algorithms_; }
  std::span<const GroupAlgorithm> group_algorithms() const override { return {}; }
  Allocator& memory() override { return memory_; }
  Status Upload(void* target, const void* source, size_t bytes) override {
    std::memcpy(target, source, bytes);
    return {};
  }
  Status Download(void* target, const void* source, size_t bytes) override {
    return Upload(target, source, bytes);
  }
  Result<Owned<Stream>> NewStream(void* /*borrowed*/) override {
    return MakeOwned<Stream>(memory_);
  }

 private:
  std::span<const Algorithm> algorithms_;
  Allocator memory_;
};

// For the operators that few backends have kernels for. Each first input is a transposed view.
Cases RareCases(Precision precision) {
  const Spec x = Floats({3, 4, 2}).Ordered({2, 0, 1});
  const Spec integers = Typed(DType::kInt64, {3, 4}).Ordered({1, 0});
  const auto int32 = [](const Dims& shape) { return Typed(DType::kInt32, shape); };
  Cases cases;
  const auto add = [&](const Op& op, std::vector<Spec> inputs) {
    cases.emplace_back(NameOf(op), precision, op, std::move(inputs));
  };
  add(ScanOp{}, {x, List({1})});
  add(TopKOp{1}, {x, List({2})});
  add(ScatterOp{.axis = 1}, {x, Typed(DType::kInt64, {3, 2, 2}).Between(-4, 3), Floats({3, 2, 2})});
  add(LookupOp{}, {integers.Between(0, 5), Typed(DType::kInt64, {3}).Values({1, 2, 4})});
  add(BitCastOp{DType::kInt64, DType::kUint64}, {integers});
  add(RoiPoolOp{.height = 2, .width = 2},
      {Floats({2, 5, 5, 3}).Ordered({0, 3, 1, 2}), Floats({2, 4}).Between(0.5, 2),
       Typed(DType::kInt64, {2}).Between(0, 1)});
  add(SuppressOp{}, {Floats({1, 6, 4}).Ordered({0, 2, 1}), Floats({1, 2, 6}),
                     Floats({}).Values({0.25}), Floats({}).Values({0}), List({3})});
  add(DftOp{}, {x});
  add(DetOp{}, {Floats({2, 3, 3}).Ordered({1, 2, 0})});
  add(TreesOp{},
      {Floats({5, 2}).Ordered({1, 0}), int32({1}).Values({0}),
       int32({1, 4}).Values({1, kBelow, -1, -2}), Floats({1}).Values({0}), Floats({2, 3})});
  return cases;
}

// The oracle runs on dense tensors of the declared types, so this tests strides and mixed storage.
TEST(Checker, ReferenceKernelsPassTheCatalogue) {
  HostDevice device(reference::Algorithms());
  Checker checker(device);
  for (const Precision precision : {Precision::kFp32, Precision::kFp16}) {
    checker.Expect(AllCases(precision));
    checker.Expect(RareCases(precision));
    checker.Expect(BlockMatMulCases(precision));
  }
  // The checker demands that a kernel repeat itself.
  EXPECT_THAT(checker.Unexercised(), testing::ElementsAre("reference.random"));
}

using Mistake = void (*)(const RunArgs& args, float* y);
Mistake planted = nullptr;

// Copies four floats, then commits the planted fault.
struct FaultyCopy final : Kernel {
  Status Run(const RunArgs& args) override {
    std::memcpy(args.outputs[0], args.inputs[0], 4 * sizeof(float));
    planted(args, static_cast<float*>(args.outputs[0]));
    return {};
  }
};

constexpr Algorithm kFaulty[] = {
    {"declines", MapOp::kId, [](Problem&) { return Decline("everything"); }},
    {"copies", MapOp::kId, [](Problem& problem) {
       problem.RequireInput(0);
       Prepared prepared = problem.NewKernel<FaultyCopy>();
       prepared.workspace_bytes = 4;
       return prepared;
     }}};

Report CheckCopy(Mistake fault, Mode mode = Mode::kRun) {
  planted = fault;
  ProgramBuilder copy;
  copy.Input(0, DType::kFloat32);
  HostDevice device(kFaulty);
  Checker checker(device, mode);
  const Cases cases = {
      {"copy", Precision::kFp32, MapOp{copy.program()}, {Floats({4}).Strided({3})}}};
  Report report = checker.Run(cases)[0];
  EXPECT_THAT(checker.Unexercised(), ElementsAre("declines"));
  return report;
}

TEST(Checker, GrantsCopiesAndReportsWhoAccepted) {
  const Report report = CheckCopy([](const RunArgs&, float*) {});
  EXPECT_THAT(report.failures, IsEmpty());
  EXPECT_THAT(report.accepted, ElementsAre("copies"));
  EXPECT_EQ(report.declined.at("declines"), "everything");
  EXPECT_THAT(CheckCopy(nullptr, Mode::kPrepareOnly).accepted, ElementsAre("copies"));
}

TEST(Checker, FindsPlantedFaults) {
  const std::pair<Mistake, const char*> faults[] = {
      {[](const RunArgs&, float* y) { y[2] += 1e-4f; }, "first at [2]"},
      {[](const RunArgs&, float* y) { y[4] = 0; }, "output: a stray write, 16 bytes"},
      {[](const RunArgs& args, float* y) { y[0] += 0 * *static_cast<float*>(args.workspace); },
       "nan"},
      {[](const RunArgs& args, float*) { static_cast<float*>(args.workspace)[1] = 0; },
       "workspace"},
      {[](const RunArgs& args, float*) { std::memset(const_cast<void*>(args.inputs[0]), 0, 4); },
       "input: a stray write"},
      {[](const RunArgs&, float* y) {
         static float drift = 0;
         y[0] += drift += 1e-6f;
       },
       "differs between two runs"}};
  for (const auto& [fault, message] : faults) {
    EXPECT_THAT(CheckCopy(fault).failures, ElementsAre(HasSubstr(message)));
  }
}

}  // namespace
}  // namespace tiercel::check
