#include "test/graphs/generator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/testing/script_builder.h"
#include "graph/testing/script_words.h"
#include "test/graphs/cases.h"
#include "test/graphs/dice.h"
#include "test/graphs/expressions.h"
#include "test/graphs/random_step.h"

namespace tiercel::graph {
namespace {

// Elements that a run may compute, so that each graph takes milliseconds.
constexpr int64_t kMaxWork = 40000;

// Any word may become another of its row.
const std::vector<std::vector<std::string>> kAlikeWords = {
    {"Add", "Sub", "Mul", "Div", "Min", "Max"},
    {"Neg", "Abs", "Erf", "Tanh", "Sigmoid", "Gelu", "Exp"},
    {"Less", "LessEqual", "Equal"},
    {"And", "Or", "Xor"},
    {"mean", "max", "product"},
    {"true", "false"},
    {"input", "unranked", "between"},
    {"i8", "u8"},
};
constexpr const char* kFields[] = {
    "strides = [2, 1]",  "dilations = [1, 2]", "pads_begin = [1, 0]",   "pads_end = [0, 1]",
    "keep_dims = false", "log = true",         "pad_mode = same_upper", "center = false",
    "causal = true",     "ceil_mode = true",   "count_padding = true",  "fill = edge",
    "axis = 0",          "axis = 1",           "kind = average"};

bool Runs(const Script& script) {
  const Result<ScriptedGraph> built = BuildScript(script);
  if (!built.ok()) return false;
  struct TooLong {};
  int64_t work = 0;
  const Observer count = [&](const Node&, Tensors& outputs) {
    work += ElementCount(outputs[0].shape) + 1;
    if (work > kMaxWork) throw TooLong();
  };
  try {
    const Result<Tensors> outputs = Interpret(built->graph, built->MakeInputs(), count);
    // A false claim about a shape is for the judge to report.
    return outputs.ok() || outputs.status().code() == StatusCode::kInternal;
  } catch (const TooLong&) {
    return false;
  }
}

// Makes one change to a script, whose last statement is its `return`. It need not be valid after.
class Mutator {
 public:
  Mutator(Script& script, Dice& dice) : script_(script), dice_(dice) {}

  void Mutate() {
    (this->*dice_.Pick({&Mutator::ChangeNumber, &Mutator::ChangeNumber, &Mutator::ChangeWord,
                        &Mutator::SwapItems, &Mutator::ChangeItems, &Mutator::ChangeEverywhere,
                        &Mutator::ChangeEverywhere, &Mutator::Share, &Mutator::ChangeOperand,
                        &Mutator::InsertStep, &Mutator::InsertStep, &Mutator::AppendStep,
                        &Mutator::AppendStep, &Mutator::AppendCase, &Mutator::Enclose}))();
  }

 private:
  // A random part that passes `test`, or null. Sets `statement_` to where it is.
  Expr* Find(const auto& test) {
    std::vector<std::pair<int, Expr*>> found;
    for (int i = 0; i < std::ssize(script_); ++i) {
      for (Expr* part : Parts(script_[i])) {
        if (test(*part)) found.emplace_back(i, part);
      }
    }
    if (found.empty()) return nullptr;
    const auto [statement, part] = dice_.Pick(found);
    statement_ = statement;
    return part;
  }

  std::string NewName() const { return "v" + std::to_string(script_.size()); }

  // Moves `part` into a statement of its own, before the one that it is in.
  std::string Name(Expr& part) {
    const Expr name = {NewName()};
    Expr statement = {"", '=', {name, std::exchange(part, name)}};
    script_.insert(script_.begin() + statement_, std::move(statement));
    return name.word;
  }

  Expr* FindComputed() {
    return Find([](const Expr& part) {
      return part.bracket == '(' && part.word != "return" && part.word != "parameters";
    });
  }

  // Gives the users of the value just named something made from it instead.
  void Redefine(const std::string& name, decltype(RandomStep)* make) {
    const Result<ScriptedGraph> built =
        BuildScript(Script(script_.begin(), script_.begin() + statement_ + 1));
    if (!built.ok()) return;
    script_.insert(script_.begin() + statement_ + 1,
                   {"", '=', {{name}, make(*built, name, dice_)}});
  }

  void ChangeNumber() {
    Expr* part = Find([](const Expr& e) { return std::abs(NumberOf(e).value_or(1e30)) < 1e6; });
    if (part == nullptr) return;
    const double x = RequireNumber(*part);
    const double changed = dice_.Pick({0.0, 1.0, -1.0, 2.0, x + 1, x - 1, -x, x * 1.01});
    const auto whole = static_cast<int64_t>(changed);
    part->word =
        changed == static_cast<double>(whole) ? std::to_string(whole) : std::to_string(changed);
  }

  void ChangeWord() {
    const std::vector<std::string> row = dice_.Pick(kAlikeWords);
    Expr* part = Find([&](const Expr& e) { return std::ranges::count(row, e.word) != 0; });
    if (part != nullptr) part->word = dice_.Pick(row);
  }

  void SwapItems() {
    Expr* part = Find([](const Expr& e) { return e.items.size() > 1 && !e.IsAssignment(); });
    if (part == nullptr) return;
    const int i = dice_.Between(1, static_cast<int>(part->items.size()) - 1);
    std::swap(part->items[i], part->items[dice_.Between(0, i - 1)]);
  }

  // Changes a rank, makes a constant an input, or adds or drops a field.
  void ChangeItems() {
    Expr* part = Find([](const Expr& e) { return e.bracket != 0 && !e.word.empty(); });
    if (part == nullptr || part->word == "return") return;
    Script& items = part->items;
    if (!items.empty() && dice_.OneIn(3)) {
      items.erase(dice_.OneIn(2) ? items.begin() : items.end() - 1);
    } else if (part->bracket == '(') {
      items.push_back(ParseExpr(dice_.Pick(kFields)));
    } else if (dice_.OneIn(2)) {
      items.insert(dice_.OneIn(2) ? items.begin() : items.end(), {"1"});
    } else {
      *part = {"input", '(', {*part}};
    }
  }

  // Changes the float type, or one size of a tensor wherever it is written.
  void ChangeEverywhere() {
    const Expr* tensor =
        Find([](const Expr& e) { return e.bracket == '[' && !e.word.empty() && !e.items.empty(); });
    const bool retype = tensor == nullptr || dice_.OneIn(6);
    const std::string from = retype ? "f32" : dice_.Pick(tensor->items).word;
    const std::string to = retype ? dice_.Pick({"f16", "f64"})
                                  : dice_.Pick({"0", "1", "2", "3", "4", "8", "17", "n", "s", "t"});
    for (Expr& statement : script_) {
      for (Expr* part : Parts(statement)) {
        if (part->word == from) part->word = to;
      }
    }
  }

  void Share() {
    Expr* part = FindComputed();
    if (part == nullptr) return;
    const Expr name = {Name(*part)};
    script_.back().items.push_back(dice_.OneIn(2) ? name : Expr{"Abs", '(', {name}});
  }

  void ChangeOperand() {
    Expr* call = Find([](const Expr& e) { return e.items.size() == 2 && OpcodeNamed(e.word); });
    if (call == nullptr) return;
    const int kept = dice_.Between(0, 1);
    call->items[1 - kept] = {NewName() + "o"};
    const std::string name = Name(call->items[kept]);
    script_.insert(script_.begin() + ++statement_, ParseExpr(name + "o = " + name));
    Redefine(name + "o", RandomOperand);
  }

  void InsertStep() {
    if (Expr* part = FindComputed()) Redefine(Name(*part), RandomStep);
  }

  std::string NameAResult() {
    statement_ = static_cast<int>(script_.size()) - 1;
    Script& results = script_.back().items;
    return Name(results[dice_.Between(0, static_cast<int>(results.size()) - 1)]);
  }

  void AppendStep() { Redefine(NameAResult(), RandomStep); }

  // Feeds a result to the first input of another case.
  void AppendCase() {
    const Expr result = {NameAResult()};
    const auto pick = dice_.Between(0, static_cast<int>(Cases().size()) - 1);
    Expr next = {"", '{', Cases()[pick].script};
    for (Expr& statement : next.items) {
      for (Expr* part : Parts(statement)) {
        if (!part->IsCall("input")) continue;
        *part = result;
        script_.pop_back();
        script_.insert(script_.end(), next.items.begin(), next.items.end());
        return;
      }
    }
  }

  // Puts a computation in a branch or in a loop's body.
  void Enclose() {
    Expr* part = FindComputed();
    if (part == nullptr) return;
    const std::string text = Text(*part);
    const std::string condition = dice_.Pick({"true", "false", "input(bool[])"});
    *part =
        ParseExpr(dice_.OneIn(3)
                      ? "Loop(2, true, " + text + ", {parameters(_, go), return(go, " + text + ")})"
                      : "If(" + condition + ", {return(" + text + ")}, {return(" + text + ")})");
  }

  Script& script_;
  Dice& dice_;
  int statement_ = 0;
};

}  // namespace

Script RandomGraph(uint64_t seed) {
  constexpr int kMaxAttempts = 40;
  Dice dice(seed);
  Script script = Cases()[dice.Between(0, static_cast<int>(Cases().size()) - 1)].script;
  // Few changes leave near misses, and many make graphs that no case foresaw.
  int changes = dice.Pick({1, 2, 2, 3, 4, 6, 12});
  for (int attempt = 0; changes > 0 && attempt < kMaxAttempts; ++attempt) {
    Script changed = script;
    Mutator(changed, dice).Mutate();
    if (changed == script || !Runs(changed)) continue;
    script = std::move(changed);
    --changes;
  }
  return script;
}

}  // namespace tiercel::graph
