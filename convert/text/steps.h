#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "convert/text/folder.h"
#include "text/tokenizer/tables_generated.h"

namespace tiercel::text {

// A schema::Step.
struct StepPlan {
  schema::StepKind kind;
  schema::PatternKind pattern_kind = {};
  std::string pattern = {};
  schema::Behavior behavior = {};
  std::string text = {};
  bool flag = false;
  uint32_t count = 0;
  std::string data = {};
};

using StepPlans = std::vector<StepPlan>;

// Each reads its member of a tokenizer.json.
StepPlans ReadNormalizers(const Object& tokenizer);
StepPlans ReadPreTokenizers(const Object& tokenizer);
StepPlans ReadDecoders(const Object& tokenizer);

// The member `key`, or none, with each "Sequence" replaced by the parts in its member `list`.
std::vector<Object> Flatten(const Object& tokenizer, const char* key, const char* list);

}  // namespace tiercel::text
