#pragma once

#include <cstddef>
#include <cstdint>

#include "dnn/core/problem.h"
#include "dnn/cpu/runtime/instruction_sets.h"
#include "dnn/cpu/runtime/threads.h"

namespace tiercel::cpu {

// In order of preference.
struct AlgorithmTable {
  std::span<const Algorithm> single;
  std::span<const GroupAlgorithm> groups;
};

// What the algorithms know of the processor.
class CpuDevice final : public Device {
 public:
  CpuDevice(Allocator& host, int threads, const InstructionSet& set, const AlgorithmTable& table);

  static const CpuDevice& Of(const Problem& problem) { return problem.device<CpuDevice>(); }

  const Microkernels& simd() const { return simd_; }
  const IntegerGemm& integer_gemm() const { return integer_gemm_; }
  // Null for float32, and for a precision that the processor lacks.
  const PairGemm* PairGemmFor(Precision precision) const;
  // Null where plain products are the faster.
  const InnerProductKernels* inner_product() const { return inner_product_; }
  int threads() const { return claim_.threads(); }
  // How many floats fit in one core's second-level cache.
  int64_t cache_floats() const { return cache_floats_; }
  // How many threads are worth using on work that would take one about this many cycles.
  Parallelism ThreadsFor(double cycles) const;
  // Roughly what that many multiply-adds take in a GEMM.
  double GemmCycles(double multiply_adds) const { return multiply_adds / (2 * simd_.lanes); }

  const char* name() const override { return "cpu"; }
  bool is_host() const override { return true; }
  int host_threads() const override { return threads(); }
  bool Supports(Precision precision) const override {
    return precision == Precision::kFp32 || PairGemmFor(precision) != nullptr;
  }
  // A lowered precision rounds only the operands of a GEMM. Rounding between steps too would cost
  // time and accuracy.
  DType TemporaryType(DType declared, Precision /*precision*/) const override {
    return declared == DType::kFloat16 ? DType::kFloat32 : declared;
  }
  DType ConstantType(DType declared, Precision /*precision*/) const override { return declared; }
  size_t arena_alignment() const override { return kAlignment; }
  std::span<const Algorithm> algorithms() const override { return table_.single; }
  std::span<const GroupAlgorithm> group_algorithms() const override { return table_.groups; }
  Allocator& memory() override { return host_; }
  Status Upload(void* target, const void* source, size_t bytes) override;
  Status Download(void* target, const void* source, size_t bytes) override;
  Result<Owned<Stream>> NewStream(void* borrowed) override;

 private:
  Allocator& host_;
  AlgorithmTable table_;
  ThreadPoolClaim claim_;
  const Microkernels& simd_;
  const IntegerGemm& integer_gemm_;
  const PairGemm* bf16_gemm_;
  const InnerProductKernels* inner_product_;
  int64_t cache_floats_;
  const PairGemm* fp16_gemm_;
};

}  // namespace tiercel::cpu
