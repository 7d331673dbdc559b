#include <cstring>
#include <filesystem>
#include <fstream>

#include "serialization/format/header.h"
#include "serialization/format/writer.h"
#include "test/runtime/harness.h"

namespace tiercel::test {
namespace {

using format::Header;
using testing::HasSubstr;

class File : public testing::Test {
 protected:
  // Has every kind of table and of parameter.
  File() {
    Builder& b = g.builder;
    Value* x = g.Input("x", {-1, 2});
    Value* product = g.Add(MatMulOp{}, {x, g.Weights({2, 2}, {0.1f, 0, 0, 2})});
    Value* norm = g.Add(NormOp{.axis = 1, .epsilon = 1}, {Must(b.Transpose(x, {1, 0}))});
    const auto body = [&](Builder& inner, const Values& p) {
      return Values{p[1], Must(inner.Apply(Opcode::kAdd, {p[2], x}))};
    };
    Value* stop = g.Input("stop", {}, DType::kBool);
    g.Outputs({product, norm, Must(b.ShapeOf(x)),
               Must(b.If(
                   stop, [&](Builder&, const Values&) { return Values{x}; },
                   [&](Builder& inner, const Values&) {
                     return inner.Loop(inner.Integer(2), inner.Scalar(DType::kBool, 1), {x}, body);
                   }))[0]});
    bytes = g.Bytes();
    std::filesystem::create_directories(folder);
  }
  ~File() override { std::filesystem::remove_all(folder); }

  Header ReadHeader() const {
    Header header;
    std::memcpy(&header, bytes.data(), sizeof(header));
    return header;
  }

  // Makes the checksums right again, so that a change reaches the checks behind them.
  static void Reseal(std::string& file, Header header) {
    header.graph_checksum = format::Checksum(
        std::as_bytes(std::span(file)).subspan(sizeof(header), header.graph_bytes));
    header.header_checksum = format::HeaderChecksum(header);
    std::memcpy(file.data(), &header, sizeof(header));
  }

  Status Write(const std::string& path) const {
    return Must(format::FileImage::Encode(g.graph, Precision::kFp32)).WriteAtomically(path);
  }

  TestGraph g;
  std::string bytes;
  const NamedTensors inputs = {{"x", Make<float>({1, 2}, {1, 3})}, {"stop", MakeBool(false)}};
  const std::string folder = testing::TempDir() + "/tier_files";
};

TEST_F(File, KeepsTheSignatureAndTheParameters) {
  ASSERT_TRUE(Write(folder + "/m.tier").ok());
  const Model model = Model::Load(folder + "/m.tier", {.verify_weights = true});
  EXPECT_EQ(model.inputs()[0].shape, Integers({-1, 2}));
  EXPECT_EQ(model.inputs()[0].dim_names, Names({"x0", ""}));
  EXPECT_EQ(model.outputs()[2].type, TIERCEL_INT64);
  const NamedTensors y = Session(model).Run(inputs);
  EXPECT_EQ(Read<float>(y[0]), Floats({0.1f, 6}));
  EXPECT_EQ(Read<float>(y[1]), Floats({0, 0}));
  EXPECT_EQ(Read<int64_t>(y[2]), Integers({1, 2}));
  EXPECT_EQ(Read<float>(y[3]), Floats({3, 9}));
}

TEST_F(File, StoresWeightsInItsPrecisionWhichLoadingMayOverride) {
  const std::string half = g.Bytes(Precision::kFp16);
  EXPECT_THAT(FailureOf(TIERCEL_UNSUPPORTED, [&] { LoadBytes(half); }),
              HasSubstr("fp16, the file's default; ask for the precision fp32"));
  const NamedTensors y = Session(LoadBytes(half, {.precision = "fp32"})).Run(inputs);
  EXPECT_EQ(Read<float>(y[0]), Floats({0.0999755859375f, 6}));
}

TEST_F(File, KeepsWeightsThatWouldOverflowInFloat32) {
  g.Outputs(
      {g.Add(MatMulOp{}, {g.graph.main().parameters()[0], g.Weights({2, 2}, {1e6, 0, 0, 1})})});
  Session session(LoadBytes(g.Bytes(Precision::kFp16), {.precision = "fp32"}));
  EXPECT_EQ(Read<float>(session.Run(inputs)[4]), Floats({1e6, 3}));
}

TEST_F(File, RefusesFloat32WeightsThatAreStoredInAnotherWidthThan16Bits) {
  bytes = g.Bytes(Precision::kFp16);
  const std::string bfloat = g.Bytes(Precision::kBf16);
  const auto names = [](char byte, DType type) { return byte == static_cast<char>(type); };
  size_t stored_type = sizeof(Header);
  while (!names(bytes.at(stored_type), DType::kFloat16) ||
         !names(bfloat.at(stored_type), DType::kBFloat16)) {
    ++stored_type;
  }
  for (const DType type : {DType::kFloat64, DType::kFloat8E4M3Fn, DType::kInt16}) {
    bytes[stored_type] = static_cast<char>(type);
    Reseal(bytes, ReadHeader());
    EXPECT_THAT(FailureOf(TIERCEL_INVALID_MODEL, [&] { LoadBytes(bytes, {.precision = "fp32"}); }),
                HasSubstr(std::string("cannot be stored as ") + NameOf(type)));
  }
}

TEST_F(File, MissingCutAndForeignFilesAreNamed) {
  const std::string path = folder + "/m.tier";
  const auto failure = [&](tiercel_code code) {
    return FailureOf(code, [&] { Model::Load(path); });
  };
  EXPECT_EQ(failure(TIERCEL_IO_ERROR), path + ": cannot open the file: No such file or directory");
  std::ofstream(path) << "";
  EXPECT_EQ(failure(TIERCEL_INVALID_MODEL), path + ": expected a .tier file, found an empty one");
  std::ofstream(path) << "GIF89a and so on";
  EXPECT_THAT(failure(TIERCEL_INVALID_MODEL), HasSubstr("found 47 49 46 38 39 61 20 61"));
  std::ofstream(path) << bytes.substr(0, 100);
  EXPECT_EQ(failure(TIERCEL_INVALID_MODEL), path + ": the file is cut short: expected " +
                                                std::to_string(bytes.size()) + " bytes, found 100");
  EXPECT_THAT(FailureOf(TIERCEL_IO_ERROR, [&] { Model::Load(folder); }),
              HasSubstr("found a folder"));
}

TEST_F(File, ALaterVersionIsRefused) {
  Header header = ReadHeader();
  header.version = 2;
  Reseal(bytes, header);
  EXPECT_THAT(FailureOf(TIERCEL_UNSUPPORTED, [&] { LoadBytes(bytes); }),
              HasSubstr("expected format version 1, found 2"));
}

TEST_F(File, EveryCutAndEveryFlippedByteIsFound) {
  const Header header = ReadHeader();
  for (size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_THROW(LoadBytes(bytes.substr(0, i)), v1::Error);
    if (i >= sizeof(header) + header.graph_bytes && i < header.weights_offset) continue;
    std::string damaged = bytes;
    damaged[i] ^= 0x10;
    EXPECT_THROW(LoadBytes(damaged), v1::Error) << "byte " << i;
  }
}

TEST_F(File, AGraphAlteredBehindItsChecksumIsRefusedOrRunsSafely) {
  const Header header = ReadHeader();
  const NamedTensors no_loop = {inputs[0], {"stop", MakeBool(true)}};
  int refused = 0;
  int ran = 0;
  for (size_t i = sizeof(header); i < sizeof(header) + header.graph_bytes; ++i) {
    for (const int flip : {0x01, 0x04, 0x80}) {
      std::string altered = bytes;
      altered[i] = static_cast<char>(altered[i] ^ flip);
      Reseal(altered, header);
      try {
        Session(LoadBytes(altered, {.threads = 1, .host_memory_limit = 1 << 24})).Run(no_loop);
        ++ran;
      } catch (const v1::Error& error) {
        EXPECT_NE(error.code(), TIERCEL_INTERNAL_ERROR) << error.what();
        ++refused;
      }
    }
  }
  EXPECT_GT(ran, 0);
  EXPECT_GT(refused, ran);
}

TEST_F(File, ReplacingItLeavesALoadedModelAlone) {
  const std::string path = folder + "/m.tier";
  ASSERT_TRUE(Write(path).ok());
  const Model old_model = Model::Load(path);
  g.Outputs({g.Weights({1}, {4})});
  ASSERT_TRUE(Write(path).ok());
  EXPECT_EQ(Read<float>(Session(old_model).Run(inputs)[0]), Floats({0.1f, 6}));
  EXPECT_EQ(Model::Load(path).outputs().size(), 5);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);
}

TEST_F(File, AFailedWriteNamesThePathAndLeavesNothing) {
  EXPECT_THAT(Write(folder + "/absent/m.tier").message(),
              HasSubstr("/absent/m.tier: cannot create"));
  EXPECT_THAT(Write(folder).message(), HasSubstr("not a regular file"));
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

}  // namespace
}  // namespace tiercel::test
