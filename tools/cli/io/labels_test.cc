#include "tools/cli/io/labels.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tools/cli/io/errors.h"

namespace tiercel::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(Labels, AreTheSameHoweverTheyAreSaved) {
  for (const char* text : {
           "cat\ncafé, small\ndog\n",
           "\ufeffcat\r\ncafé, small\r\ndog",
           "cat\rcafé, small\rdog\r",
           "\n  cat \n\ncafé, small\t\ndog\n\n\n",
           "cat,,\n\"café, small\",,\ndog,,\n,,\n",
           "0: cat\n1: café, small\n2: dog\n",
           "3\tdog\n1\tcat\n2\tcafé, small\n",
           "id;name\n0;cat\n1;café, small\n2;dog\n",
           "\"0\",\"cat\"\n\"1\",\"café, small\"\n\"2\",\"dog\"\n",
           "name,id\ndog,2\ncat,0\ncafé, small,1\n",
           "Pets and places\nid,name\n0.0,cat\n1.0,café, small\n2.0,dog\n",
           ",0,cat\n,1,café, small\n,2,dog\n",
           "{0: 'cat',\n 1: 'café, small',\n 2: \"dog\"}",
           R"(["cat", "caf\u00e9, small", "dog"])",
           R"({"0": ["n1", "cat"], "1": ["n2", "café, small"], "2": ["n3", "dog"]})",
           R"({"size": 3, "id2label": {"2": "dog", "0": "cat", "1": "café, small"}})",
           R"({"dog": 2, "cat": 0, "café, small": 1})",
       }) {
    EXPECT_THAT(ParseLabels(text), ElementsAre("cat", "café, small", "dog")) << text;
  }
}

TEST(Labels, KeepNumbersThatMayBeNames) {
  EXPECT_THAT(ParseLabels("7\n3\n5\n"), ElementsAre("7", "3", "5"));
  EXPECT_THAT(ParseLabels("1 star\n2 stars\n"), ElementsAre("1 star", "2 stars"));
  EXPECT_THAT(ParseLabels("50 cents\n10 cents\n"), ElementsAre("50 cents", "10 cents"));
}

TEST(Labels, SayWhyTheyAreRefused) {
  for (const auto& [text, reason] : std::vector<std::pair<std::string, std::string>>{
           {" \n", "found none"},
           {"caf\xe9\n", "UTF-8"},
           {std::string("c\0a\0t\0", 6), "UTF-8"},
           {"0,cat\n2,dog\n", "expected class number 1, found 2 ('dog')"},
           {"0,cat\n0,dog\n", "expected class number 1, found 0"},
           {"1 dog\n0 cat\n", "'NUMBER: NAME'"},
           {"['cat', 'dog']", "not valid JSON"},
           {R"({"0": "cat",})", "not valid JSON"},
           {"index,mid,display_name\n0,/m/1,cat\n1,/m/2,dog\n", "expected two columns"},
           {"0,cat\n1,dog\nsee above\n", "found 'see above'"},
           {"[null]", "found a JSON null"},
           {R"({"cat": "dog"})", "found 'cat'"},
       }) {
    EXPECT_THAT([&] { ParseLabels(text); }, ThrowsMessage<Failure>(HasSubstr(reason))) << text;
  }
}

}  // namespace
}  // namespace tiercel::cli
