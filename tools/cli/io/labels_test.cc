#include "tools/cli/io/labels.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "convert/arrays/errors.h"
#include "tools/cli/io/readers.h"

namespace tiercel::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Labels::Names NamesOf(std::string_view text, size_t classes) {
  const Labels labels = ParseLabels(text);
  const Labels::Names* names = labels.For(classes);
  return names != nullptr ? *names : Labels::Names();
}

TEST(Labels, AreTheSameHoweverTheyAreSaved) {
  for (const char* text : {
           "cat\ncafé, small\ndog\n",
           "\ufeffcat\r\ncafé, small\r\ndog",
           "cat\rcafé, small\rdog\r",
           "cat\r\r\ncafé, small\r\r\ndog\r\r\n",
           "\n  cat \n\ncafé, small\t\n\ndog\n\n\n",
           "Class name\ncat\ncafé, small\ndog\n",
           "label\ncat\n\ncafé, small\ndog\n",
           "dog 2\ncat 0\ncafé, small 1\n",
           "2 dog\n0 cat\n1 café, small\n",
           "id name\n0  cat\n1  café, small\n2  dog\n",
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
    EXPECT_THAT(NamesOf(text, 3), ElementsAre("cat", "café, small", "dog")) << text;
  }
}

TEST(Labels, KeepNumbersThatMayBeNames) {
  for (const Labels::Names& names : std::vector<Labels::Names>{
           {"7", "3", "5"},
           {"0", "1", "2 or more"},
           {"1 star", "2 stars"},
           {"2 stars", "0 stars", "1 star"},
           {"50 cents", "10 cents"},
           {"class 1", "class 0", "class 2"},
           {"1:00", "2:00", "3:00"},
           {"2:00", "0:00", "1:00"},
           {"0:00", "1:15", "2:30"},
           {"0:30", "1:30", "2:30"},
           {"1:15", "2:30", "3:45"},
           {"1:00 pm", "2:00 pm"},
           {"16:9", "4:3", "1:1"},
           {"1,000", "2,000", "3,000"},
       }) {
    std::string text;
    for (const std::string& name : names) text += name + "\n";
    EXPECT_EQ(NamesOf(text, names.size()), names);
  }
}

TEST(Labels, MayBeNumbersBesideTheirOwn) {
  for (const char* text : {"0,7\n1,3\n2,5\n", "3,1\n7,0\n5,2\n", "2: 5\n1: 3\n0: 7\n"})
    EXPECT_THAT(NamesOf(text, 3), ElementsAre("7", "3", "5")) << text;
  EXPECT_THAT(NamesOf("1,1:00\n0,2:00\n", 2), ElementsAre("2:00", "1:00"));
}

TEST(Labels, KeepTheirPlacesAroundABlankName) {
  for (const char* text : {"name\ncat\n\"\"\ndog\n", "cat\n\ndog\n", "0,cat\n1,\n2,dog\n",
                           "name,id\ncat,0\n,1\ndog,2\n"}) {
    EXPECT_THAT(NamesOf(text, 3), ElementsAre("cat", "", "dog")) << text;
  }
  EXPECT_THAT(NamesOf("id,name\n0,\n1,cat\n2,dog\n3,eel\n", 4),
              ElementsAre("", "cat", "dog", "eel"));
}

TEST(Labels, MayStartWithAClassThatLooksLikeAHeader) {
  EXPECT_THAT(NamesOf("name\naddress\ndate\n", 3), ElementsAre("name", "address", "date"));
  for (const char* text : {"name\ndate\ntotal\n\n", "name\n\ndate\n\ntotal\n"})
    EXPECT_THAT(NamesOf(text, 3), ElementsAre("name", "date", "total")) << text;
}

TEST(Labels, AreNumberedByWhatCountsBeforeAColon) {
  for (const auto& [text, names] : std::vector<std::pair<std::string, Labels::Names>>{
           {"0:10\n1:20\n2:30\n", {"10", "20", "30"}},
           {"1:20\n0:10\n", {"10", "20"}},
           {"0: 1\n1: 2\n2: 3\n", {"1", "2", "3"}},
           {"0: 00\n1: 15\n", {"00", "15"}},
           {"0:5\n1:5\n", {"5", "5"}},
           {"1:2nd\n0:1st\n", {"1st", "2nd"}},
           {"2:2nd\n1:1st\n", {"1st", "2nd"}},
           {"1: 2:00\n0: 3:00\n", {"3:00", "2:00"}},
       }) {
    EXPECT_EQ(NamesOf(text, names.size()), names) << text;
  }
}

TEST(Labels, SayWhyTheyAreRefused) {
  for (const auto& [text, reason] : std::vector<std::pair<std::string, std::string>>{
           {" \n", "found none"},
           {"caf\xe9\n", "UTF-8"},
           {std::string("c\0a\0t\0", 6), "UTF-8"},
           {"0,cat\n2,dog\n", "expected class number 1, found 2 ('dog')"},
           {"0,cat\n0,dog\n", "expected class number 1, found 0"},
           {"2 dog\n1 cat\n", "'NUMBER: NAME'"},
           {"dog 2\ncat 1\n", "'NUMBER: NAME'"},
           {"2:20\n1:10\n", "'NUMBER: NAME'"},
           {"dog,1,barks\ncat,0,purrs\n", "expected two columns"},
           {"1,0\n2,1\n3,2\n", "either column"},
           {"Species\ncat\n\ndog\n", "the blank line after 'cat'"},
           {"name\ncat\n\ndog\n", "the blank line after 'cat'"},
           {"label\ndate\n\ntotal\n", "the blank line after 'date'"},
           {"['cat', 'dog']", "not valid JSON"},
           {R"({"0": "cat",})", "not valid JSON"},
           {"index,mid,display_name\n0,/m/1,cat\n1,/m/2,dog\n", "expected two columns"},
           {"0,cat\n1,dog\nsee above\n", "found 'see above'"},
           {"[null]", "found a JSON null"},
           {R"({"cat": "dog"})", "found 'cat'"},
       }) {
    EXPECT_THAT([&] { NamesOf(text, 3); }, ThrowsMessage<Failure>(HasSubstr(reason))) << text;
  }
}

}  // namespace
}  // namespace tiercel::cli
