#include "lite/model/signature.h"

#include <algorithm>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstring>

namespace tiercel::lite {

void Message::Append(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int added = std::vsnprintf(text_ + length_, sizeof(text_) - length_, format, arguments);
  va_end(arguments);
  length_ += std::max(added, 0);
  if (length_ < sizeof(text_)) return;
  length_ = sizeof(text_) - 1;
  std::memcpy(text_ + length_ - 3, "...", 4);
}

void Message::AppendShape(const format::ValueInfo& info) {
  Append("[");
  for (int i = 0; i < info.shape.size(); ++i) {
    if (i != 0) Append(", ");
    if (info.shape[i] >= 0) {
      Append("%" PRId64, info.shape[i]);
    } else {
      Append("%s", info.dim_names[i][0] != '\0' ? info.dim_names[i] : "?");
    }
  }
  Append("]");
}

Result<size_t> FindValue(std::span<const format::ValueInfo> declared, const char* const* names,
                         size_t position, const char* role) {
  if (names == nullptr) {
    if (position < declared.size()) return position;
    return Error(StatusCode::kInvalidArgument, "expected %zu %ss, found more", declared.size(),
                 role);
  }
  const char* name = names[position];
  if (name == nullptr) {
    return Error(StatusCode::kInvalidArgument, "the name of %s %zu is NULL", role, position);
  }
  // Most callers keep the model's order.
  for (size_t tried = 0; tried < declared.size(); ++tried) {
    const size_t index = (position + tried) % declared.size();
    if (std::strcmp(declared[index].name, name) == 0) return index;
  }
  Message known;
  for (const format::ValueInfo& info : declared) {
    known.Append("%s'%s'", &info == declared.data() ? "" : ", ", info.name);
  }
  return Error(StatusCode::kInvalidArgument, "the model has no %s '%s'; expected %s", role, name,
               declared.empty() ? "none" : known.c_str());
}

Status MissingInput(const format::ValueInfo& declared) {
  Message expected;
  expected.Append("%s", NameOf(declared.type));
  if (declared.ranked && declared.containers.empty()) {
    expected.Append(" of shape ");
    expected.AppendShape(declared);
  }
  return Error(StatusCode::kInvalidArgument, "input '%s' is missing: expected %s", declared.name,
               expected.c_str());
}

Status CheckInput(const format::ValueInfo& declared, const TensorDesc& given) {
  if (given.type != declared.type) {
    return Error(StatusCode::kInvalidArgument, "input '%s': expected %s, found %s", declared.name,
                 NameOf(declared.type), NameOf(given.type));
  }
  const auto fits = [](int64_t expected, int64_t found) {
    return expected < 0 || expected == found;
  };
  if (!declared.ranked || std::ranges::equal(declared.shape, given.shape, fits)) return {};
  Message expected;
  expected.AppendShape(declared);
  return Error(StatusCode::kInvalidArgument, "input '%s': expected shape %s, found %s",
               declared.name, expected.c_str(), DimsText(given.shape).c_str());
}

Status CheckEqualDims(const format::Program& program, FunctionRef<const Dims&(size_t)> shape_of) {
  for (const format::EqualDims& equal : program.equal_dims) {
    const Dims& shape = shape_of(equal.input);
    const int64_t expected = shape_of(equal.other_input)[equal.other_axis];
    if (shape[equal.axis] == expected) continue;
    const std::span<const format::ValueInfo> declared = program.main().parameters;
    return Error(StatusCode::kInvalidArgument,
                 "input '%s': expected dimension %" PRIu32 " to be %" PRId64
                 ", like dimension %" PRIu32 " of input '%s', found shape %s",
                 declared[equal.input].name, equal.axis, expected, equal.other_axis,
                 declared[equal.other_input].name, DimsText(shape).c_str());
  }
  return {};
}

}  // namespace tiercel::lite
