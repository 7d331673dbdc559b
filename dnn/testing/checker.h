#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "dnn/core/backend.h"
#include "dnn/testing/case.h"

// The one check of every backend's kernels:
//
//   check::Checker checker(device);
//   checker.Expect(check::MatMulCases(Precision::kFp16));
//   checker.Expect(check::Case("large K", Precision::kFp16, MatMulOp(),
//                              {Floats({5, 4096}), Floats({4096, 72}).Constant()}));
//   EXPECT_THAT(checker.Unexercised("matmul."), IsEmpty());
//
// Each algorithm that accepts a case runs twice, at different addresses, between guard zones and on
// poisoned outputs and workspace. It must match the reference (tolerance.h), repeat itself bit for
// bit and write nothing else. Where the reference reports an index out of range, so must it.

namespace tiercel::check {

struct Report {
  std::vector<std::string> accepted;            // By the algorithms' order of preference.
  std::map<std::string, std::string> declined;  // With the reason.
  std::vector<std::string> failures;
};

enum class Mode {
  kRun,
  kPrepareOnly,  // Stops after Device::FinishPreparing and opens no Stream: for CI without a GPU.
};

class Checker {
 public:
  explicit Checker(Device& device, Mode mode = Mode::kRun) : device_(device), mode_(mode) {}

  // One report for each case. Many at once let a device compile in parallel.
  std::vector<Report> Run(std::span<const Case> cases);

  // As Run, and each failure fails the current test.
  std::vector<Report> Expect(std::span<const Case> cases);
  Report Expect(const Case& one);

  // The device's algorithms, group ones too, whose names begin with `prefix` and that have accepted
  // no case of this Checker.
  std::vector<std::string> Unexercised(const std::string& prefix = "") const;

 private:
  void RunBatch(std::span<const Case> cases, Stream* stream, std::span<Report> reports);

  Device& device_;
  Mode mode_;
  std::map<std::string, int> accepted_;
};

}  // namespace tiercel::check
