// Times a .tier file where the command line is not available, such as on a phone. It needs only
// the runtime.

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>

#include "dnn/platform/clock.h"
#include "dnn/platform/processor.h"
#include "tiercel/tiercel.h"

namespace tiercel {
namespace {

constexpr const char* kUsage =
    "usage: tiercel_bench MODEL.tier [THREADS [INPUT=1x3x224x224...]]\n"
    "With 0 threads, the default, it takes one for each fast core.\n";
constexpr size_t kMaxValues = 256;
constexpr int kMaxRank = 16;
constexpr double kSeconds = 3;
constexpr int kLeastRuns = 5;
constexpr int kMostRuns = 100'000;

[[noreturn]] void Fail(const char* message, const char* detail = "") {
  std::fprintf(stderr, "tiercel_bench: %s%s\n", message, detail);
  std::exit(1);
}

void Check(tiercel_error* error) {
  if (error != nullptr) Fail(tiercel_error_message(error));
}

template <class Integer>
Integer Parse(std::string_view text, const char* argument) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < 0)
    Fail("expected a count, or sizes such as 1x128, found ", argument);
  return value;
}

// Null unless the argument is "NAME=...".
const char* SizesFor(std::string_view name, const char* argument) {
  const bool matches = std::string_view(argument).starts_with(name) && argument[name.size()] == '=';
  return matches ? argument + name.size() + 1 : nullptr;
}

int ParseShape(const char* sizes, std::span<int64_t> shape) {
  int rank = 0;
  for (const char* next = sizes; rank < std::ssize(shape); ++next) {
    const size_t length = std::strcspn(next, "x");
    shape[rank++] = Parse<int64_t>({next, length}, sizes);
    next += length;
    if (*next == '\0') return rank;
  }
  Fail("too many dimensions: ", sizes);
}

// Integers are ones, which is a valid token and a mask that keeps everything.
void Fill(tiercel_tensor* tensor) {
  const tiercel_dtype type = tiercel_tensor_type(tensor);
  const size_t size = tiercel_dtype_size(type);
  auto* bytes = static_cast<unsigned char*>(tiercel_tensor_data(tensor));
  for (size_t i = 0; i < tiercel_tensor_element_count(tensor); ++i, bytes += size) {
    const float real = static_cast<float>(i * 37 % 101) / 101;
    const uint64_t integer = type == TIERCEL_INT64 || type == TIERCEL_INT32 ? 1 : 0;
    std::memcpy(bytes, type == TIERCEL_FLOAT32 ? static_cast<const void*>(&real) : &integer, size);
  }
}

tiercel_tensor* MakeInput(const tiercel_value_info& info, const char* sizes) {
  if (info.type == TIERCEL_STRING || info.container_count != 0)
    Fail("cannot make up a value for the input ", info.name);
  int64_t shape[kMaxRank];
  int rank = std::min(info.rank, kMaxRank);
  if (sizes != nullptr) {
    rank = ParseShape(sizes, shape);
  } else {
    std::copy_n(info.usual_shape, std::max(rank, 0), shape);
  }
  if (rank < 0 || std::any_of(shape, shape + rank, [](int64_t size) { return size < 0; }))
    Fail("give a shape, as INPUT=1x128, for the input ", info.name);
  tiercel_tensor* tensor = nullptr;
  Check(tiercel_tensor_create(info.type, rank, shape, &tensor));
  Fill(tensor);
  return tensor;
}

class Benchmark {
 public:
  Benchmark(const tiercel_model* model, std::span<char*> shapes)
      : output_count_(tiercel_model_output_count(model)) {
    if (std::max(tiercel_model_input_count(model), output_count_) > kMaxValues)
      Fail("the model has too many inputs or outputs");
    for (size_t i = 0; i < tiercel_model_input_count(model); ++i) {
      const tiercel_value_info& info = *tiercel_model_input(model, i);
      const char* sizes = nullptr;
      for (char*& argument : shapes) {
        if (argument == nullptr || SizesFor(info.name, argument) == nullptr) continue;
        sizes = SizesFor(info.name, argument);
        argument = nullptr;
      }
      if (sizes == nullptr && info.may_be_left_out != 0) continue;
      names_[input_count_] = info.name;
      inputs_[input_count_++] = MakeInput(info, sizes);
    }
    for (const char* argument : shapes) {
      if (argument != nullptr) Fail("no input is named in ", argument);
    }
    Check(tiercel_session_create(model, nullptr, &session_));
  }

  double MillisecondsOfRun() {
    const double start = platform::Seconds();
    Check(tiercel_session_run(session_, names_, inputs_, input_count_, nullptr, outputs_,
                              output_count_));
    return 1e3 * (platform::Seconds() - start);
  }

 private:
  tiercel_session* session_ = nullptr;
  const char* names_[kMaxValues] = {};
  const tiercel_tensor* inputs_[kMaxValues] = {};
  tiercel_tensor* outputs_[kMaxValues] = {};
  size_t input_count_ = 0;
  size_t output_count_;
};

void Run(const char* path, int threads, std::span<char*> shapes) {
  const tiercel_model_options options = {.struct_size = sizeof(options), .threads = threads};
  tiercel_model* model = nullptr;
  const double start = platform::Seconds();
  Check(tiercel_model_load(path, &options, &model));
  const double loading = 1e3 * (platform::Seconds() - start);
  Benchmark benchmark(model, shapes);
  const double first = benchmark.MillisecondsOfRun();

  static double times[kMostRuns];
  int runs = 0;
  for (double total = 0; runs < kLeastRuns || (runs < kMostRuns && total < 1e3 * kSeconds);) {
    total += times[runs++] = benchmark.MillisecondsOfRun();
  }
  const auto ranked = [&](int rank) {
    std::nth_element(times, times + rank, times + runs);
    return times[rank];
  };
  std::printf("threads    %d of %d cores\n", threads != 0 ? threads : platform::FastCores(),
              platform::UsableCores());
  std::printf("load       %.3f ms\nfirst run  %.3f ms\n", loading, first);
  std::printf("fastest    %.3f ms\n", ranked(0));
  std::printf("median     %.3f ms of %d runs\n", ranked(runs / 2), runs);
  std::printf("slowest    %.3f ms\n", ranked(runs - 1));
  std::printf("memory     %.1f MB\n", static_cast<double>(tiercel_model_host_bytes(model)) / 1e6);
}

}  // namespace
}  // namespace tiercel

int main(int argc, char** argv) {
  if (argc < 2 || argv[1][0] == '-') {
    std::fputs(tiercel::kUsage, stderr);
    return 2;
  }
  const int threads = argc > 2 ? tiercel::Parse<int>(argv[2], argv[2]) : 0;
  tiercel::Run(argv[1], threads, {argv + std::min(argc, 3), argv + argc});
}
