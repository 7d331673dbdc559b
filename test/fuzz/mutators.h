#pragma once

#include <random>
#include <string>
#include <string_view>

// Changes that leave a file's framing whole, which changes of random bytes seldom do.

namespace tiercel::fuzz {

using Random = std::mt19937_64;

// Changes, repeats, moves or drops one field at any depth, or takes one from the same place in
// `donor`, which may be empty. Lengths are kept true.
std::string MutateProtobuf(const std::string& message, std::string_view donor, Random& random);

// Overwrites one aligned number, so that offsets stay true.
std::string MutateFlatBuffer(std::string file, Random& random);

// libFuzzer's own changes.
std::string MutateBytes(std::string bytes);

}  // namespace tiercel::fuzz
