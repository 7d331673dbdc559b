// Weights that are too many to copy on loading, and so are read when a run needs them.

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>

#include "serialization/format/header.h"
#include "serialization/format/schema_generated.h"
#include "test/runtime/harness.h"

namespace tiercel::test {
namespace {

using testing::HasSubstr;

Floats SmallIntegers(int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  Floats values(count);
  for (float& value : values) value = static_cast<float>(random() % 7) - 3;
  return values;
}

format::Header HeaderOf(const std::string& file) {
  format::Header header;
  std::memcpy(&header, file.data(), sizeof(header));
  return header;
}

// As the first release wrote it, with one checksum for all the weights.
std::string WithoutBlockChecksums(std::string file) {
  format::Header header = HeaderOf(file);
  char* graph = file.data() + sizeof(header);
  const auto* vtable = flatbuffers::GetRoot<flatbuffers::Table>(graph)->GetVTable();
  std::memset(const_cast<uint8_t*>(vtable) + schema::Model::VT_WEIGHT_CHECKSUMS, 0, 2);
  header.graph_checksum = format::Checksum(std::as_bytes(std::span(graph, header.graph_bytes)));
  header.header_checksum = format::HeaderChecksum(header);
  std::memcpy(file.data(), &header, sizeof(header));
  return file;
}

enum class Way : uint8_t { kPath, kDescriptor, kBytes, kMapped };

// A table that is used as it lies, a matrix that is packed, and a bias that is read on loading.
class Weights : public testing::TestWithParam<std::tuple<Way, bool>> {
 protected:
  static constexpr int64_t kWidth = 300;

  static std::string Encode(unsigned seed) {
    TestGraph g;
    Value* rows = g.Add(GatherOp{}, {g.Weights({40, kWidth}, SmallIntegers(40 * kWidth, seed)),
                                     g.Input("i", {-1}, DType::kInt64)});
    Value* product = g.Add(
        MatMulOp{}, {rows, g.Weights({kWidth, kWidth}, SmallIntegers(kWidth * kWidth, seed))});
    g.Outputs({g.Apply(Opcode::kAdd, {product, g.Weights({kWidth}, SmallIntegers(kWidth, seed))})});
    return std::get<1>(GetParam()) ? WithoutBlockChecksums(g.Bytes()) : g.Bytes();
  }
  static Way way() { return std::get<0>(GetParam()); }

  Weights() { Overwrite(good); }
  ~Weights() override { std::filesystem::remove(path); }

  void Overwrite(const std::string& contents) {
    std::ofstream(path) << contents;
    std::ranges::fill(*lent, 0);
    std::ranges::copy(contents, lent->begin());
  }

  Model Load(ModelOptions options = {}) const {
    options.map_file = way() == Way::kMapped && !options.copy_file;
    if (way() == Way::kBytes) return Model::LoadMemory({lent, lent->data()}, lent->size(), options);
    if (way() != Way::kDescriptor) return Model::Load(path, options);
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "r"), std::fclose);
    return Model::LoadDescriptor(fileno(file.get()), 0, 0, options);
  }

  static Floats Answer(const Model& model) {
    return Read<float>(Session(model).Run({{"i", Make<int64_t>({2}, {0, 39})}})[0]);
  }

  const char* name() const { return way() == Way::kBytes ? "" : "weights.tier"; }

  const std::string good = Encode(1);
  const Floats expected = Answer(LoadBytes(good, {.copy_file = true}));
  const std::string path = testing::TempDir() + "/weights.tier";
  const std::shared_ptr<std::string> lent = std::make_shared<std::string>(good);
};

TEST_P(Weights, GiveWhatAWholeCopyGives) {
  EXPECT_EQ(Answer(Load()), expected);
  EXPECT_EQ(Answer(Load({.verify_weights = true})), expected);
  EXPECT_NE(Answer(LoadBytes(Encode(2))), expected);
}

TEST_P(Weights, DamageAnywhereIsAnErrorThatNamesTheFile) {
  for (size_t i = HeaderOf(good).weights_offset; i < good.size(); i += 4999) {
    std::string damaged = good;
    damaged[i] ^= 1;
    Overwrite(damaged);
    EXPECT_THAT(FailureOf(TIERCEL_INVALID_MODEL, [&] { Answer(Load()); }),
                AllOf(HasSubstr(name()), HasSubstr("damaged")));
    FailureOf(TIERCEL_INVALID_MODEL, [&] { Load({.verify_weights = true}); });
    FailureOf(TIERCEL_INVALID_MODEL, [&] { Load({.copy_file = true}); });
  }
}

TEST_P(Weights, AChangeAfterLoadingReachesNoResult) {
  if (way() == Way::kMapped) GTEST_SKIP() << "the caller of map_file vouches that there is none";
  for (const std::string& other : {Encode(2), good.substr(0, good.size() / 2), std::string()}) {
    Overwrite(good);
    const Model cold = Load();
    const Model copied = Load({.copy_file = true});
    const Model warm = Load();
    Answer(warm);
    Overwrite(other);
    EXPECT_THAT(FailureOf(TIERCEL_INVALID_MODEL, [&] { Answer(cold); }), HasSubstr(name()));
    EXPECT_EQ(Answer(copied), expected);
    EXPECT_EQ(Answer(warm), expected);
    Overwrite(good);
    EXPECT_EQ(Answer(cold), expected);
  }
}

TEST_P(Weights, AreHeldOnce) {
  const Model model = Load();
  EXPECT_LT(model.host_bytes(), 50'000);
  Answer(model);
  const size_t table = way() == Way::kMapped ? 0 : 40 * kWidth * sizeof(float);
  EXPECT_GT(model.host_bytes(), kWidth * kWidth * sizeof(float) + table);
  EXPECT_LT(model.host_bytes(), kWidth * kWidth * sizeof(float) + table + 45'000);
}

INSTANTIATE_TEST_SUITE_P(Files, Weights,
                         testing::Combine(testing::Values(Way::kPath, Way::kDescriptor, Way::kBytes,
                                                          Way::kMapped),
                                          testing::Bool()));

// Seeded sizes that cut pieces, blocks and panels at odd places, in both orientations.
TEST(StreamedWeights, ArePackedAsWholeOnesAre) {
  std::mt19937 random(7);
  for (int round = 0; round < 24; ++round) {
    const int64_t depth = 300 + static_cast<int64_t>(random() % 700);
    const int64_t columns = 250 + static_cast<int64_t>(random() % 300);
    const bool convolves = round % 2 != 0;
    TestGraph g;
    Floats values = SmallIntegers(2 * depth * columns, round);
    const Integers shape = convolves ? Integers{1, 5, 2 * depth} : Integers{2, 5, depth};
    g.Outputs({convolves ? g.Add(ConvOp{{{1}, {1}, {0}, {0}}, 2},
                                 {g.Input("x", shape), g.Weights({2 * columns, 1, depth}, values)})
                         : g.Add(MatMulOp{},
                                 {g.Input("x", shape), g.Weights({2, depth, columns}, values)})});
    const std::string file = g.Bytes(round % 3 == 0 ? Precision::kBf16 : Precision::kFp32);
    const NamedTensors inputs = {{"x", Make(shape, SmallIntegers(10 * depth, 99))}};
    const auto run = [&](ModelOptions options) {
      options.precision = "fp32";
      options.threads = 1 + round % 3;
      return Read<float>(Session(LoadBytes(file, options)).Run(inputs)[0]);
    };
    ASSERT_EQ(run({}), run({.copy_file = true})) << depth << " by " << columns;
  }
}

TEST(PackedWeights, FormsThatNoPlanUsesAreFreed) {
  constexpr int64_t kElements = 720 * 256;
  TestGraph g;
  Value* x = g.Input("x", {1, -1});
  Value* shape = g.Input("shape", {2}, DType::kInt64);
  Value* matrix = g.Add(ReshapeOp{}, {g.Weights({kElements}, Floats(kElements, 1)), shape});
  g.Outputs({g.Add(MatMulOp{}, {x, matrix})});
  Session session(LoadBytes(g.Bytes()), {.plan_cache_size = 1});
  for (int64_t depth = 1; depth <= 720; ++depth) {
    if (720 % depth != 0) continue;
    const NamedTensors y = session.Run({{"x", Make({1, depth}, Floats(depth, 1))},
                                        {"shape", Make<int64_t>({2}, {depth, kElements / depth})}});
    ASSERT_EQ(Read<float>(y[0]).back(), depth);
    ASSERT_THAT(Kernels(session), testing::Contains("matmul.packed"));
  }
  // That of the last plan, that of the one before it, and two with no user.
  EXPECT_LT(session.model().host_bytes(), 4.5 * kElements * sizeof(float));

  Session tight(LoadBytes(g.Bytes(), {.threads = 1, .host_memory_limit = 7 * kElements}));
  for (const int64_t depth : {360, 720, 360}) {
    const NamedTensors y = tight.Run({{"x", Make({1, depth}, Floats(depth, 1))},
                                      {"shape", Make<int64_t>({2}, {depth, kElements / depth})}});
    EXPECT_EQ(Read<float>(y[0]).back(), depth);
    tight.ReleaseMemory();
  }
}

}  // namespace
}  // namespace tiercel::test
