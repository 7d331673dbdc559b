#include "tools/cli/synthetic_inputs.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "convert/arrays/errors.h"
#include "tools/cli/io/readers.h"

namespace tiercel::cli {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Le;
using ::testing::Not;
using ::testing::ThrowsMessage;

constexpr ElementType kInt64{ElementType::kSigned, 8};

std::vector<TensorInfo> EncoderInputs() {
  const std::vector<Dimension> tokens = {{Dimension::kFree, "batch"}, {Dimension::kFree, "length"}};
  return {{"input_ids", kInt64, tokens},
          {"Attention_Mask", kInt64, tokens},
          {"token_type_ids", kInt64, tokens},
          {"position_ids", kInt64, tokens},
          {"features", kFloat32, {{Dimension::kFree, "batch"}, {50, ""}}}};
}

TEST(SyntheticInputs, AreValidForAnEncoder) {
  const auto feeds = CompleteInputs(EncoderInputs(), {}, {{}, {"batch=2", "length=3"}});
  EXPECT_THAT(ToDoubles(feeds[0].array), Each(AllOf(Gt(0), Le(9))));
  EXPECT_THAT(ToDoubles(feeds[1].array), ElementsAre(1, 1, 1, 1, 1, 1));
  EXPECT_THAT(ToDoubles(feeds[2].array), Each(0));
  EXPECT_THAT(ToDoubles(feeds[3].array), ElementsAre(0, 1, 2, 0, 1, 2));
  const std::vector<double> features = ToDoubles(feeds[4].array);
  EXPECT_THAT(features, AllOf(Each(AllOf(Gt(0), Le(1))), Not(Each(features[0]))));
}

TEST(SyntheticInputs, TakeNamedSizesFromShapesAndFiles) {
  const Feed file{"features", FromDoubles(kFloat32, {1, 50}, std::vector<double>(50)), "a.npy", {}};
  const auto feeds = CompleteInputs(EncoderInputs(), {file}, {{}, {"length=7"}});
  EXPECT_THAT(feeds[0].array.shape, ElementsAre(1, 7));
  EXPECT_EQ(feeds[4].array, file.array);
  EXPECT_THAT(CompleteInputs(EncoderInputs(), {}, {{"input_ids=4x5"}, {}})[4].array.shape,
              ElementsAre(4, 50));
}

TEST(SyntheticInputs, NameWhatIsMissingOrContradictory) {
  const auto completing = [](const SizeOptions& options) {
    return [options] { CompleteInputs(EncoderInputs(), {}, options); };
  };
  EXPECT_THAT(completing({}),
              ThrowsMessage<Misuse>(HasSubstr("give --dim batch=SIZE --dim length=SIZE, or")));
  EXPECT_THAT(completing({{}, {"bach=1"}}), ThrowsMessage<Misuse>(HasSubstr("batch x length")));
  EXPECT_THAT(completing({{"input_ids=2x3"}, {"batch=1"}}),
              ThrowsMessage<Misuse>(HasSubstr("--dim batch=1 contradicts 2x3")));
  EXPECT_THAT(completing({{"input_ids=2x-3"}, {}}), ThrowsMessage<Misuse>(HasSubstr("'2x-3'")));
  EXPECT_THAT([] { CompleteInputs({{"x", kFloat32, {Dimension{}}}}, {}, {}); },
              ThrowsMessage<Misuse>(HasSubstr("--shape x=SHAPE")));
}

}  // namespace
}  // namespace tiercel::cli
