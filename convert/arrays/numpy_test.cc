// Files written and read by NumPy itself are tested in tools/cli/tests.
#include "convert/arrays/numpy.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "convert/arrays/errors.h"

namespace tiercel::io {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Array Sample() { return FromDoubles(kFloat32, {2, 3}, {1, 2, 3, 4, 5, 6}); }

std::string Npy(const std::string& header, const std::string& data) {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST(Numpy, RefusesEveryCutFile) {
  const std::string npy = EncodeNpy(Sample());
  const std::string npz = EncodeNpz({{"x", Sample()}});
  ASSERT_EQ(ParseNpy(npy), Sample());
  ASSERT_THAT(ParseNpz(npz), ElementsAre(NamedArray{"x", Sample()}));
  for (size_t size = 0; size < npy.size(); ++size) {
    EXPECT_THROW(ParseNpy(npy.substr(0, size)), Failure) << size;
  }
  for (size_t size = 0; size < npz.size(); ++size) {
    EXPECT_THROW(ParseNpz(npz.substr(0, size)), Failure) << size;
  }
}

TEST(Numpy, NoticesAChangedByteInAnArchive) {
  std::string npz = EncodeNpz({{"x", Sample()}});
  npz[npz.find(Sample().bytes)] ^= 1;
  EXPECT_THAT([&] { ParseNpz(npz); }, ThrowsMessage<Failure>(HasSubstr("damaged")));
}

TEST(Numpy, RefusesASizeThatOverflows) {
  const std::string npy =
      Npy("{'descr': '<f4', 'fortran_order': False, 'shape': (4611686018427387904, 4)}", "");
  EXPECT_THAT([&] { ParseNpy(npy); }, ThrowsMessage<Failure>(HasSubstr("too large")));
}

TEST(Numpy, ReadsOtherWritersHeaders) {
  const Array array =
      ParseNpy(Npy(R"({"shape":(2L,2L),"fortran_order":True,"descr":"u1"})", "\1\2\3\4"));
  EXPECT_THAT(ToDoubles(array), ElementsAre(1, 3, 2, 4));
}

TEST(Numpy, SwapsEachHalfOfAComplexNumber) {
  EXPECT_EQ(
      ParseNpy(Npy("{'descr': '>c8', 'fortran_order': False, 'shape': ()}", "abcdefgh")).bytes,
      "dcbahgfe");
}

TEST(Numpy, WidensBrainFloats) {
  const Array narrow = FromDoubles({ElementType::kBrainFloat, 2}, {2}, {-1.5, 257});
  EXPECT_EQ(ParseNpy(EncodeNpy(narrow)), FromDoubles(kFloat32, {2}, {-1.5, 256}));
}

TEST(Numpy, KeepsPathsOutOfEntryNames) {
  const auto arrays = ParseNpz(EncodeNpz({{"../a", Sample()}, {".._a", Sample()}}));
  EXPECT_THAT(arrays, ElementsAre(NamedArray{".._a", Sample()}, NamedArray{".._a_", Sample()}));
}

}  // namespace
}  // namespace tiercel::io
