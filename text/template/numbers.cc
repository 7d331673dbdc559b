#include "text/template/numbers.h"

#include <charconv>
#include <cmath>
#include <cstdlib>

#include "dnn/platform/locale.h"
#include "text/unicode/characters.h"

namespace tiercel::text::jinja {
namespace {

// Converting a float to or from text takes about as long as so many steps.
constexpr int kStepsOfConversion = 16;

Value TooWide(Context& context) { return context.Unsupported("an integer of more than 64 bits"); }

void AppendReal(Context& context, Value& text, double number) {
  if (std::isnan(number)) return context.Append(text, "nan");
  context.Step(kStepsOfConversion);
  const double size = std::fabs(number);
  const bool is_fixed = size == 0 || (size >= 1e-4 && size < 1e16);
  char digits[32];
  const char* end =
      std::to_chars(digits, std::end(digits), number,
                    is_fixed ? std::chars_format::fixed : std::chars_format::scientific)
          .ptr;
  const std::string_view written(digits, end - digits);
  context.Append(text, written);
  if (is_fixed && written.find('.') == std::string_view::npos) context.Append(text, ".0");
}

Value CalculateIntegers(Context& context, std::string_view operation, int64_t a, int64_t b) {
  int64_t result = 1;
  bool overflows = false;
  if (operation == "+") {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (operation == "-") {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (operation == "*" || (operation == "//" && b == -1)) {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (operation == "**") {
    for (; b > 0 && !overflows && context.Step(); --b) {
      overflows = __builtin_mul_overflow(result, a, &result);
    }
  } else {
    const int64_t rest = b == -1 ? 0 : a % b;
    const bool rounds_down = rest != 0 && (rest < 0) != (b < 0);
    result = operation == "%" ? rest + (rounds_down ? b : 0) : a / b - (rounds_down ? 1 : 0);
  }
  return overflows ? TooWide(context) : Value::Integer(result);
}

Value CalculateReals(Context& context, std::string_view operation, double a, double b) {
  if (operation == "+") return Value::Real(a + b);
  if (operation == "-") return Value::Real(a - b);
  if (operation == "*") return Value::Real(a * b);
  if (operation == "/") return Value::Real(a / b);
  context.Step(kStepsOfConversion);
  if (operation == "**") {
    const double power = std::pow(a, b);
    return std::isfinite(power) ? Value::Real(power)
                                : context.Fail("a power is not a finite float");
  }
  const double rest = std::fmod(a, b);
  const bool rounds_down = rest != 0 && (rest < 0) != (b < 0);
  if (operation == "%") {
    return Value::Real(rest == 0 ? std::copysign(0.0, b) : rest + (rounds_down ? b : 0));
  }
  const double quotient = std::round((a - rest) / b) - (rounds_down ? 1 : 0);
  return Value::Real(quotient == 0 ? std::copysign(0.0, a / b) : quotient);
}

}  // namespace

Value ParseNumber(Context& context, std::string_view text) {
  if (!context.Step(kStepsOfConversion + text.size())) return Value::None();
  for (size_t at = 0; at < text.size();) {
    if (const char32_t c = NextCharacter(text, at); c >= 0x80) {
      if (CategoryOf(c) != UTF8PROC_CATEGORY_ND) return Value::None();
      return context.Unsupported("reading digits that are not ASCII");
    }
  }
  // strtod also reads these, and Python does not.
  if (text.find_first_of("xX( ") != std::string_view::npos) return Value::None();
  const auto is_digit = [&](size_t at) {
    return at < text.size() && text[at] >= '0' && text[at] <= '9';
  };
  auto* digits = static_cast<char*>(context.Allocate(text.size() + 1));
  if (digits == nullptr) return Value::None();
  char* end = digits;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '_' || !is_digit(at - 1) || !is_digit(at + 1)) *end++ = text[at];
  }
  *end = '\0';

  int64_t integer = 0;
  const auto read =
      std::from_chars(digits + (digits[0] == '+' && is_digit(1) ? 1 : 0), end, integer);
  if (read.ptr == end && end != digits) {
    return read.ec == std::errc() ? Value::Integer(integer) : TooWide(context);
  }
  const platform::UsingPlainLocale locale(false);
  char* stop = nullptr;
  const double real = std::strtod(digits, &stop);
  return stop == end && end != digits ? Value::Real(real) : Value::None();
}

void AppendNumber(Context& context, Value& text, const Value& number) {
  if (number.is(Kind::kReal)) return AppendReal(context, text, number.real);
  char digits[24];
  const size_t size = std::to_chars(digits, std::end(digits), number.integer).ptr - digits;
  context.Append(text, {digits, size});
}

Value Calculate(Context& context, std::string_view operation, const Value& a, const Value& b) {
  if (!a.is_number() || !b.is_number()) return context.Expected("a number", a.is_number() ? b : a);
  if ((operation[0] == '/' || operation == "%") && b.number() == 0) {
    return context.Fail("division by zero");
  }
  if (a.is_integer() && b.is_integer() && operation != "/" &&
      (operation != "**" || b.integer >= 0)) {
    return CalculateIntegers(context, operation, a.integer, b.integer);
  }
  return CalculateReals(context, operation, a.number(), b.number());
}

Value ToInteger(Context& context, const Value& number) {
  if (number.is_integer()) return Value::Integer(number.integer);
  return std::fabs(number.real) < 0x1p63 ? Value::Integer(static_cast<int64_t>(number.real))
                                         : TooWide(context);
}

}  // namespace tiercel::text::jinja
