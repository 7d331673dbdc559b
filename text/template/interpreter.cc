#include "text/template/interpreter.h"

#include <utility>

#include "text/template/builtins.h"
#include "text/template/numbers.h"
#include "text/template/operators.h"
#include "text/template/parser.h"
#include "text/template/printing.h"
#include "text/template/scope.h"
#include "text/unicode/characters.h"

namespace tiercel::text::jinja {

// A loop's condition is tested only when an item is needed, since the body may change its answer.
struct Loop {
  const Node* node;
  Scope* outer;
  Value source;
  size_t tested;  // Of the source's items.
  Value items;    // Those that passed.
  uint32_t index;
};

namespace {

// Of all the calls that are under way.
constexpr size_t kMostArguments = 1024;

enum class Flow : uint8_t { kNext, kBreak, kContinue };

class Interpreter {
 public:
  Interpreter(Context& context, const Value& variables)
      : context_(context),
        variables_(variables),
        arguments_(static_cast<Argument*>(context.Allocate(kMostArguments * sizeof(Argument)))) {}

  // What the statements print, in a scope of their own inside the current one.
  Value Capture(const Node* statements, Flow& flow) {
    const Value outer = std::exchange(out_, Value::Text());
    const Entered inner(*this, scope_);
    flow = Run(statements);
    return std::exchange(out_, outer);
  }

 private:
  // A new scope inside `outer`, which is the current one while this lives.
  class Entered {
   public:
    Entered(Interpreter& owner, Scope* outer) : owner_(owner), before_(owner.scope_) {
      Scope* scope = owner.idle_ != nullptr ? owner.idle_ : owner.context_.New(Scope{});
      if (scope == nullptr) {
        owner.scope_ = &owner.discarded_;
        return;
      }
      owner.idle_ = std::exchange(scope->outer, outer);
      owner.scope_ = scope;
    }
    Entered(const Entered&) = delete;
    Entered& operator=(const Entered&) = delete;
    ~Entered() {
      Scope* scope = std::exchange(owner_.scope_, before_);
      if (scope->is_captured) return;
      scope->Clear();
      scope->outer = std::exchange(owner_.idle_, scope);
    }

   private:
    Interpreter& owner_;
    Scope* before_;
  };

  Flow Run(const Node* statement) {
    const Context::Nested nested(context_);
    for (; statement != nullptr && context_.Step(); statement = statement->next) {
      if (const Flow flow = RunOne(*statement); flow != Flow::kNext) return flow;
    }
    return Flow::kNext;
  }

  Flow RunOne(const Node& node) {
    switch (node.type) {
      case Node::kIf:
        return If(&node);
      case Node::kFor:
        return For(node);
      case Node::kCapture:
        return RunCapture(node);
      case Node::kBreak:
        return Flow::kBreak;
      case Node::kContinue:
        return Flow::kContinue;
      case Node::kSet:
        Assign(*node.target, Evaluate(*node.subject));
        break;
      case Node::kMacro:
        for (Scope* s = scope_; s != nullptr && !s->is_captured; s = s->outer)
          s->is_captured = true;
        scope_->Set(context_, node.name, {.kind = Kind::kMacro, .scope = scope_, .macro = &node});
        break;
      default:
        Print(context_, out_, Evaluate(*node.subject));
    }
    return Flow::kNext;
  }

  Flow If(const Node* node) {
    while (!Evaluate(*node->condition).truth()) {
      node = node->other;
      const bool is_elif = node != nullptr && node->type == Node::kIf && node->next == nullptr;
      if (!is_elif) return Run(node);
    }
    return Run(node->body);
  }

  Flow For(const Node& node) {
    const Value source = Items(context_, Evaluate(*node.subject));
    Loop* loop = context_.New(node.condition != nullptr
                                  ? Loop{&node, scope_, source, 0, Value::Of(Kind::kList), 0}
                                  : Loop{&node, scope_, source, source.size, source, 0});
    if (loop == nullptr) return Flow::kNext;
    // Jinja runs `else` unless some turn reached the end of the body.
    bool has_finished_a_turn = false;
    for (uint32_t index = 0; HasItem(*loop, index); ++index) {
      const Entered turn(*this, scope_);
      loop->index = index;
      scope_->Set(context_, "loop", {.kind = Kind::kLoop, .loop = loop});
      Assign(*node.target, loop->items[index]);
      const Flow flow = Run(node.body);
      if (flow == Flow::kBreak) break;
      has_finished_a_turn = has_finished_a_turn || flow == Flow::kNext;
    }
    // A namespace may keep the loop after its scope has gone.
    loop->tested = source.size;
    if (has_finished_a_turn) return Flow::kNext;
    const Entered otherwise(*this, scope_);
    return Run(node.other);
  }

  bool HasItem(Loop& loop, size_t index) {
    while (index >= loop.items.size && loop.tested < loop.source.size && context_.ok()) {
      const Entered test(*this, loop.outer);
      const Value item = loop.source[loop.tested++];
      Assign(*loop.node->target, item);
      if (Evaluate(*loop.node->condition).truth()) context_.Push(loop.items, item);
    }
    return index < loop.items.size && context_.ok();
  }

  Value LoopAttribute(Loop& loop, std::string_view name) {
    const int64_t index = loop.index;
    if (name == "index0" || name == "index")
      return Value::Integer(index + (name == "index" ? 1 : 0));
    if (name == "depth0" || name == "depth") return Value::Integer(name == "depth" ? 1 : 0);
    if (name == "first") return Value::Bool(index == 0);
    if (name == "last") return Value::Bool(!HasItem(loop, index + 1));
    if (name == "previtem" && index > 0) return loop.items[index - 1];
    if (name == "nextitem" && HasItem(loop, index + 1)) return loop.items[index + 1];
    if (name == "cycle" || name == "changed")
      return context_.Unsupported("the loop's method", name);
    if (name != "length" && name != "revindex" && name != "revindex0")
      return Value::Undefined(name);
    HasItem(loop, SIZE_MAX);
    const int64_t length = loop.items.size;
    return Value::Integer(name == "length" ? length
                                           : length - index - (name == "revindex" ? 0 : 1));
  }

  Flow RunCapture(const Node& node) {
    Flow flow = Flow::kNext;
    Value text = Capture(node.body, flow);
    if (flow != Flow::kNext) return flow;
    if (node.subject != nullptr) {
      const Value outer = std::exchange(captured_, text);
      text = Evaluate(*node.subject);
      captured_ = outer;
    }
    if (node.target != nullptr) {
      Assign(*node.target, text);
    } else {
      Print(context_, out_, text);
    }
    return flow;
  }

  void Assign(const Node& target, const Value& value) {
    if (target.type == Node::kName) return scope_->Set(context_, target.name, value);
    if (target.type == Node::kAttribute) {
      const Value owner = Evaluate(*target.subject);
      if (context_.Require(owner, Kind::kNamespace)) owner.scope->Set(context_, target.name, value);
      return;
    }
    const Context::Nested nested(context_);
    const Value items = Items(context_, value);
    size_t count = 0;
    for (const Node* part = target.list; part != nullptr && context_.Step(); part = part->next) {
      if (count < items.size) Assign(*part, items[count]);
      ++count;
    }
    if (count != items.size)
      context_.Fail("expected %zu values to unpack, found %u", count, items.size);
  }

  Value Resolve(std::string_view name) {
    for (const Scope* scope = scope_; scope != nullptr && context_.Step(); scope = scope->outer) {
      if (const Value* found = scope->Find(context_, name)) return *found;
    }
    if (in_macro_ && (name == "varargs" || name == "kwargs"))
      return context_.Unsupported("a macro's", name);
    if (const Value* found = Lookup(context_, variables_, Value::Text(name))) return *found;
    const Builtin* function = FindFunction(name);
    return function != nullptr ? Value{.kind = Kind::kFunction, .function = function}
                               : Value::Undefined(name);
  }

  Value Evaluate(const Node& node) {
    const Context::Nested nested(context_);
    if (!context_.ok()) return Value::None();
    context_.set_line(node.line);
    switch (node.type) {
      case Node::kConstant:
        return node.value;
      case Node::kName:
        return Resolve(node.name);
      case Node::kList:
      case Node::kTuple:
      case Node::kMap:
        return Collect(node);
      case Node::kAttribute:
        return Member(Evaluate(*node.subject), node.name);
      case Node::kItem:
      case Node::kSlice:
        return Subscript(node);
      case Node::kCall:
      case Node::kFilter:
      case Node::kTest:
        return Invoke(node);
      case Node::kSign:
        return Calculate(context_, "*", Evaluate(*node.subject),
                         Value::Integer(node.name == "-" ? -1 : 1));
      case Node::kNot:
        return Value::Bool(!Evaluate(*node.subject).truth());
      case Node::kChoice:
        if (Evaluate(*node.condition).truth()) return Evaluate(*node.subject);
        return node.other != nullptr ? Evaluate(*node.other) : Value::Undefined("");
      default:
        return Chain(node);
    }
  }

  Value Collect(const Node& node) {
    Value items = Value::Of(node.type == Node::kMap    ? Kind::kMap
                            : node.type == Node::kList ? Kind::kList
                                                       : Kind::kTuple);
    for (const Node* item = node.list; item != nullptr; item = item->next) {
      const Value value = Evaluate(*item);
      if (node.type == Node::kMap) {
        item = item->next;
        Insert(context_, items, value, Evaluate(*item));
      } else {
        context_.Push(items, value);
      }
    }
    return items;
  }

  Value Member(const Value& value, std::string_view name) {
    return value.is(Kind::kLoop) ? LoopAttribute(*value.loop, name)
                                 : Attribute(context_, value, name);
  }

  Value Subscript(const Node& node) {
    const Value value = Evaluate(*node.subject);
    if (node.type == Node::kItem) return Item(context_, value, Evaluate(*node.other));
    const Value start = Evaluate(*node.list);
    const Value stop = Evaluate(*node.list->next);
    return Slice(context_, value, start, stop, Evaluate(*node.list->next->next));
  }

  Value Chain(const Node& node) {
    Value left = Evaluate(*node.subject);
    for (const Node* operand = node.list; operand != nullptr; operand = operand->next) {
      if (node.type == (left.truth() ? Node::kOr : Node::kAnd)) break;
      const Value right = Evaluate(*operand->subject);
      if (!context_.ok()) break;
      if (node.type == Node::kCompare && !Compare(context_, operand->name, left, right)) {
        return Value::Bool(false);
      }
      left = node.type == Node::kArithmetic ? Combine(context_, operand->name, left, right) : right;
    }
    return node.type == Node::kCompare ? Value::Bool(true) : left;
  }

  // `keyword` is empty, a name, or the stars that unpack the value.
  void Pass(std::string_view keyword, const Value& value) {
    const auto add = [&](const Argument& argument) {
      if (argument_count_ == kMostArguments) context_.Fail("calls have too many arguments");
      if (context_.Step()) new (arguments_ + argument_count_++) Argument(argument);
    };
    if (keyword == "*") {
      const Value items = Items(context_, value);
      for (size_t i = 0; i < items.size && context_.ok(); ++i) add({.value = items[i]});
    } else if (keyword != "**") {
      add({keyword.empty() ? Value::None() : Value::Text(keyword), value});
    } else if (context_.Require(value, Kind::kMap)) {
      for (size_t i = 0; i < value.size && context_.Require(value[i], Kind::kText); i += 2) {
        add({value[i], value[i + 1]});
      }
    }
  }

  Value Invoke(const Node& node) {
    const Node* subject = node.subject;
    const bool is_member = node.type == Node::kCall && subject->type == Node::kAttribute;
    Value self =
        subject != nullptr ? Evaluate(is_member ? *subject->subject : *subject) : captured_;
    const bool is_method = is_member && HasMethod(self, subject->name);
    if (is_member && !is_method) self = Member(self, subject->name);

    const size_t first = argument_count_;
    for (const Node* argument = node.list; argument != nullptr; argument = argument->next) {
      Pass(argument->name, Evaluate(*argument->subject));
    }
    if (!context_.ok()) return Value::None();
    const Arguments arguments(arguments_ + first, argument_count_ - first);
    Value result;
    if (node.type == Node::kFilter) {
      result = ApplyFilter(context_, node.name, self, arguments);
    } else if (node.type == Node::kTest) {
      result = Value::Bool(ApplyTest(context_, node.name, self, arguments));
    } else if (is_method) {
      result = CallMethod(context_, subject->name, self, arguments);
    } else if (self.is(Kind::kMacro)) {
      result = CallMacro(self, arguments);
    } else if (self.is(Kind::kFunction)) {
      result = CallBuiltin(context_, *self.function, {}, arguments);
    } else {
      result = context_.Expected("something to call", self);
    }
    argument_count_ = first;
    return result;
  }

  const Value* ArgumentFor(const Node& parameter, size_t place, Arguments arguments) {
    for (size_t i = 0; i < arguments.size() && context_.ok(); ++i) {
      if (arguments[i].Fills(context_, i, parameter.name, place)) return &arguments[i].value;
    }
    return nullptr;
  }

  Value CallMacro(const Value& callee, Arguments arguments) {
    const Node& macro = *callee.macro;
    const Entered call(*this, callee.scope);
    size_t index = 0;
    size_t used = 0;
    for (const Node* parameter = macro.list; parameter != nullptr; parameter = parameter->next) {
      const Value* given = ArgumentFor(*parameter, index++, arguments);
      used += given != nullptr ? 1 : 0;
      scope_->Set(context_, parameter->name,
                  given != nullptr ? *given : Value::Undefined(parameter->name));
    }
    if (used != arguments.size()) {
      return context_.Fail("the arguments do not fit the macro '%.*s'", Quoted(macro.name),
                           macro.name.data());
    }
    // A default may use any other parameter.
    index = 0;
    for (const Node* parameter = macro.list; parameter != nullptr; parameter = parameter->next) {
      if (ArgumentFor(*parameter, index++, arguments) == nullptr && parameter->subject != nullptr)
        scope_->Set(context_, parameter->name, Evaluate(*parameter->subject));
    }
    const bool outer = std::exchange(in_macro_, true);
    Flow flow = Flow::kNext;
    const Value text = Capture(macro.body, flow);
    in_macro_ = outer;
    return text;
  }

  Context& context_;
  Value variables_;
  Argument* arguments_;
  size_t argument_count_ = 0;
  bool in_macro_ = false;
  Value out_ = Value::Text();
  Value captured_;  // What a block's filters start from.
  Scope* scope_ = nullptr;
  Scope* idle_ = nullptr;                    // Linked through `outer`, for use again.
  Scope discarded_ = {.is_captured = true};  // Stands in for new scopes after a failure.
};

}  // namespace

Result<Value> Render(Context& context, std::string_view source, const Value& variables) {
  if (source.size() > context.limits().source_bytes) {
    return Error(StatusCode::kInvalidArgument, "its %zu bytes are more than the limit of %zu",
                 source.size(), context.limits().source_bytes);
  }
  TIERCEL_TRY(RequireUtf8(source));
  const Node* statements = Parse(context, source);
  Flow flow = Flow::kNext;
  const Value text = Interpreter(context, variables).Capture(statements, flow);
  if (!context.ok()) return context.TakeStatus();
  return text;
}

}  // namespace tiercel::text::jinja
