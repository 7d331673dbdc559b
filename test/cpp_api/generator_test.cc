// Python's tests run this header's code. Here are the spellings that only C++ has.
#include "tiercel/generator.hpp"

#include <type_traits>
#include <utility>

namespace tiercel {
namespace {

static_assert(
    std::is_same_v<decltype(std::declval<Generator>().Start({{"user", "Hello"}})), Generation>);
static_assert(
    std::is_same_v<decltype(std::declval<Generator>().Generate({{"user", "Hello"}})), Reply>);

}  // namespace
}  // namespace tiercel
