#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "nlohmann/json_fwd.hpp"

// Like the rest of this folder, these throw lowering::Failure.

namespace tiercel::huggingface {

// A JSON object whose members are checked as they are read. A null counts as absent, and hides any
// default. A member that is absent, or of another type, is a failure that names it.
class Object {
 public:
  using Json = nlohmann::json;

  static Object Parse(std::string_view text);
  static std::vector<Object> ParseList(std::string_view text);
  Object() = default;

  // With the members of `defaults` in place of those that it does not mention.
  Object Over(const Object& defaults) const;

  std::vector<std::string> Keys() const;
  bool Has(std::string_view key) const { return Find(key) != nullptr; }

  // For a member that has several forms, or is large. It is never copied or printed.
  const Json* Find(std::string_view key) const;

  Object Child(std::string_view key) const;
  std::vector<Object> Children(std::string_view key) const;
  std::string Text(std::string_view key) const;
  std::string Text(std::string_view key, const char* if_absent) const;
  std::vector<std::string> Texts(std::string_view key) const;
  bool Flag(std::string_view key, bool if_absent = false) const;
  // Finite and above 0.
  double Positive(std::string_view key) const;
  double Positive(std::string_view key, double if_absent) const;
  std::vector<double> Positives(std::string_view key) const;
  // From `least` to kMaxSize.
  int64_t Size(std::string_view key, int64_t least = 1) const;
  // Each 0 or more.
  std::vector<int64_t> Counts(std::string_view key) const;

  // Products of two such sizes are far from overflowing.
  static constexpr int64_t kMaxSize = 1 << 24;

 private:
  // `value` is a part of `owner`.
  Object(const std::shared_ptr<const Json>& owner, const Json& value) : layers_{{owner, &value}} {}

  const std::shared_ptr<const Json>& OwnerOf(std::string_view key) const;
  const Json& Get(std::string_view key, const char* expected, bool (*fits)(const Json&)) const;

  std::vector<std::shared_ptr<const Json>> layers_;  // The first that has a member gives it.
};

}  // namespace tiercel::huggingface
