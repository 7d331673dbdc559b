// The global functions of Jinja, and those that transformers adds.

#include <ctime>

#include "dnn/platform/locale.h"
#include "text/template/builtins.h"
#include "text/template/operators.h"
#include "text/template/printing.h"
#include "text/template/scope.h"

namespace tiercel::text::jinja {
namespace {

// As in Jinja's sandbox.
constexpr uint64_t kLongestRange = 100000;

Value Range(const Call& call) {
  for (const Argument& argument : call.arguments)
    call.context.Require(argument.value, Kind::kInteger);
  const bool has_start = call[1].is_given();
  const int64_t start = has_start ? call.Integer(0, 0) : 0;
  const int64_t stop = call.Integer(has_start ? 1 : 0, 0);
  const int64_t step = call.Integer(2, 1);
  if (step == 0) return call.context.Fail("a range's step is zero");
  Value range = Value::Of(Kind::kRange);
  range.integer = start;
  range.stride = step;
  if (step > 0 ? start >= stop : start <= stop) return range;
  const uint64_t sign = step > 0 ? 1 : UINT64_MAX;
  const uint64_t last = ((static_cast<uint64_t>(stop) - start) * sign - 1) / (step * sign);
  if (last >= kLongestRange) return call.context.Fail("a range has more than 100000 items");
  range.size = static_cast<uint32_t>(last + 1);
  return range;
}

Value Dict(const Call& call) {
  Context& context = call.context;
  Value map = Value::Of(Kind::kMap);
  for (const Argument& argument : call.arguments) {
    if (argument.has_keyword()) {
      Insert(context, map, argument.keyword, argument.value);
      continue;
    }
    if (&argument != call.arguments.data() || argument.value.is(Kind::kUndefined)) {
      return context.Expected("one mapping or list of pairs", argument.value);
    }
    const Value pairs = argument.value.is(Kind::kMap) ? MapPairs(context, argument.value)
                                                      : Items(context, argument.value);
    for (size_t i = 0; i < pairs.size; ++i) {
      const Value pair = Items(context, pairs[i]);
      if (pair.size != 2 || !context.ok()) return context.Expected("a pair", pairs[i]);
      Insert(context, map, pair[0], pair[1]);
    }
  }
  return map;
}

Value Namespace(const Call& call) {
  const Value map = Dict(call);
  Scope* scope = call.context.New(Scope{});
  if (scope == nullptr) return Value::None();
  for (size_t i = 0; i < map.size && call.context.Require(map[i], Kind::kText); i += 2) {
    scope->Set(call.context, map[i].text(), map[i + 1]);
  }
  return {.kind = Kind::kNamespace, .scope = scope};
}

Value Raise(const Call& call) {
  const Value message = ToText(call.context, call[0]);
  return call.context.Fail("%.*s", Quoted(message.text()), message.bytes);
}

Value FormatNow(const Call& call) {
  const Value format = call.Text(0);
  const platform::UsingPlainLocale locale(false);
  Value out = Value::Text();
  size_t done = 0;
  for (size_t at = format.text().find('%'); at != std::string_view::npos && call.context.Step(16);
       at = format.text().find('%', done)) {
    call.context.Append(out, format.Part(done, at));
    // Not every C library knows the flag that drops the padding.
    const bool is_bare = format.text().substr(at).starts_with("%-");
    done = at + (is_bare ? 3 : 2);
    const char directive[] = {'%', done <= format.size ? format.bytes[done - 1] : '\0', '\0'};
    if (std::string_view("aAbBdDeFHIjmMpRSTuwyY%").find(directive[1]) == std::string_view::npos) {
      return call.context.Unsupported("the time format", format.text());
    }
    char written[32];
    std::string_view field(written,
                           std::strftime(written, sizeof(written), directive, &call.context.now()));
    while (is_bare && field.size() > 1 && (field[0] == '0' || field[0] == ' '))
      field.remove_prefix(1);
    call.context.Append(out, field, format.IsGuarded(at));
  }
  call.context.Append(out, format.Part(done, format.size));
  return out;
}

Value Refuse(const Call& call) { return call.context.Unsupported("cycler, joiner or lipsum"); }

constexpr Builtin kFunctions[] = {
    {"range", "start stop? step?", Range},
    {"dict", "*", Dict},
    {"namespace", "*", Namespace},
    {"raise_exception", "message", Raise},
    {"strftime_now", "format", FormatNow},
    {"cycler", "*", Refuse},
    {"joiner", "*", Refuse},
    {"lipsum", "*", Refuse},
};

}  // namespace

const Builtin* FindFunction(std::string_view name) { return FindBuiltin(kFunctions, name); }

}  // namespace tiercel::text::jinja
