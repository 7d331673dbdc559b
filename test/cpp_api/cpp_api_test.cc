#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <iterator>

#include "tiercel/tiercel_convert.hpp"

namespace tiercel {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Property;
using ::testing::Throws;

constexpr char kDigits[] = "examples/digits/digits.onnx";

static_assert(ElementType<const float>() == TIERCEL_FLOAT32);
static_assert(ElementType<long long>() == TIERCEL_INT64);
static_assert(ElementType<uint16_t>() == TIERCEL_UINT16);
static_assert(ElementType<bool>() == TIERCEL_BOOL);

auto Fails(tiercel_code code, const std::string& text) {
  return Throws<Error>(
      AllOf(Property(&Error::code, code), Property(&Error::what, HasSubstr(text))));
}

NamedTensors Pictures(int64_t batch) {
  const Tensor tensor = Tensor::Create(TIERCEL_FLOAT32, {batch, 1, 8, 8});
  for (size_t i = 0; i < tensor.element_count(); ++i) tensor.data<float>()[i] = i % 7 / 7.0f;
  return {{"input", tensor}};
}

std::vector<float> Values(const NamedTensors& outputs) {
  const Tensor& tensor = outputs.at(0).tensor;
  std::vector<float> values(tensor.element_count());
  tensor.Read(values.data(), tensor.byte_count());
  return values;
}

std::shared_ptr<std::string> ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return std::make_shared<std::string>(std::istreambuf_iterator<char>(file),
                                       std::istreambuf_iterator<char>());
}

std::string ConvertDigits() {
  const std::string path = testing::TempDir() + "digits.tier";
  Convert(kDigits, path);
  return path;
}

TEST(CppTensor, WrapsMemoryWithItsType) {
  int32_t values[6] = {};
  const Tensor tensor = Tensor::Wrap(values, {3, 2}, {1, 3});
  EXPECT_THAT(tensor.shape(), ElementsAre(3, 2));
  EXPECT_THAT(tensor.strides(), ElementsAre(1, 3));
  EXPECT_EQ(tensor.data<int32_t>(), values);
  EXPECT_EQ(tensor.device(), "cpu");
  EXPECT_THAT([&] { tensor.data<float>(); }, Fails(TIERCEL_INVALID_ARGUMENT, "found int32"));
  EXPECT_THAT([&] { Tensor::Wrap(values, {3, 2}, {1}); },
              Fails(TIERCEL_INVALID_ARGUMENT, "expected 2 strides"));
}

TEST(CppModel, DescribesItsInputsAndOutputs) {
  const Model model = LoadAny(kDigits);
  ASSERT_EQ(model.inputs().size(), 1U);
  const ValueInfo input = model.inputs()[0];
  EXPECT_EQ(input.name, "input");
  EXPECT_EQ(input.type, TIERCEL_FLOAT32);
  EXPECT_THAT(input.shape, ElementsAre(-1, 1, 8, 8));
  EXPECT_THAT(input.dim_names, ElementsAre("batch", "", "", ""));
  EXPECT_EQ(model.outputs().at(0).name, "logits");
}

TEST(CppModel, EveryWayOfLoadingGivesTheSameResult) {
  const std::string tier = ConvertDigits();
  const std::vector<float> expected = Values(Session(Model::Load(tier)).Run(Pictures(2)));
  ASSERT_EQ(expected.size(), 20U);
  for (const std::string& path : {tier, std::string(kDigits)}) {
    EXPECT_EQ(Values(Session(LoadAny(path)).Run(Pictures(2))), expected);
    const auto bytes = ReadFile(path);
    const Model model = LoadAnyMemory({bytes, bytes->data()}, bytes->size());
    EXPECT_EQ(Values(Session(model).Run(Pictures(2))), expected);
  }
}

TEST(CppModel, LetsGoOfLentMemoryOnSuccessAndOnFailure) {
  const auto bytes = ReadFile(ConvertDigits());
  Model::LoadMemory({bytes, bytes->data()}, bytes->size());
  EXPECT_THROW(Model::LoadMemory({bytes, bytes->data()}, 100), Error);
  EXPECT_EQ(bytes.use_count(), 1);
}

TEST(CppModel, ThrowsWithTheCodeAndTheMessage) {
  EXPECT_THAT([] { LoadAny("absent.tier"); }, Fails(TIERCEL_IO_ERROR, "absent.tier"));
  EXPECT_THAT([] { LoadAny(ConvertDigits(), {}, /*optimize=*/false); },
              Fails(TIERCEL_INVALID_ARGUMENT, "needs a source model"));
}

TEST(CppSession, ReusesTheOutputsThatItIsGiven) {
  Session session(LoadAny(kDigits));
  NamedTensors outputs;
  session.Run(Pictures(3), outputs);
  const void* address = outputs.at(0).tensor.raw_data();
  session.Enqueue(Pictures(2), outputs);
  session.Wait();
  EXPECT_EQ(outputs[0].tensor.raw_data(), address);
  EXPECT_EQ(Values(outputs), Values(session.Run(Pictures(2))));
  EXPECT_THAT(session.steps().back().shape, ElementsAre(2, 10));
}

TEST(CppSession, WritesToTheCallersMemory) {
  Session session(LoadAny(kDigits));
  std::vector<float> logits(10);
  NamedTensors outputs = {{"logits", Tensor::Wrap(logits.data(), {1, 10})}};
  session.Run(Pictures(1), outputs);
  EXPECT_EQ(logits, Values(session.Run(Pictures(1))));
}

TEST(CppSession, WorksAfterARefusedInput) {
  Session session(LoadAny(kDigits));
  EXPECT_THAT([&] { session.Run({{"image", Pictures(1)[0].tensor}}); },
              Fails(TIERCEL_INVALID_ARGUMENT, "image"));
  EXPECT_THAT([&] { session.Run({{"input"}}); }, Fails(TIERCEL_INVALID_ARGUMENT, "input"));
  EXPECT_EQ(Values(session.Run(Pictures(1))).size(), 10U);
}

}  // namespace
}  // namespace tiercel
