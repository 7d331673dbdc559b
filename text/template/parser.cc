#include "text/template/parser.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "text/template/lexer.h"

namespace tiercel::text::jinja {
namespace {

using Words = std::initializer_list<std::string_view>;

class NodeList {
 public:
  void Add(Node* node) {
    (last_ != nullptr ? last_->next : first_) = node;
    last_ = node;
  }
  const Node* first() const { return first_; }

 private:
  const Node* first_ = nullptr;
  Node* last_ = nullptr;
};

// Recursive descent over Jinja's grammar. After a failure it sees only the end.
class Parser {
 public:
  Parser(Context& context, const Vector<Token>& tokens) : context_(context), tokens_(tokens) {}

  // Up to a tag that starts with one of `ends`, which is then the next token.
  const Node* Statements(Words ends) {
    const Context::Nested nested(context_);
    NodeList statements;
    while (Peek().type != Token::kEnd) {
      const Token& token = Next();
      if (token.type == Token::kOpenTag && Sees(ends)) return statements.first();
      if (token.type == Token::kOpenTag) {
        statements.Add(Statement());
      } else {
        Node* print = New(Node::kPrint);
        print->subject = token.type == Token::kData ? Constant(token.value) : Expressions();
        statements.Add(print);
      }
      if (token.type != Token::kData) Close();
    }
    if (ends.size() != 0) Expect(*ends.begin());
    return statements.first();
  }

 private:
  const Token& Peek(size_t ahead = 0) const {
    return context_.ok() && at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : tokens_.back();
  }
  const Token& Next() {
    const Token& token = Peek();
    ++at_;
    context_.set_line(line_ = token.line);
    return token;
  }
  bool Sees(Words words, size_t ahead = 0) const {
    const Token& token = Peek(ahead);
    return (token.type == Token::kName || token.type == Token::kSymbol) &&
           std::find(words.begin(), words.end(), token.spelling) != words.end();
  }
  bool Accept(std::string_view word) {
    if (!Sees({word})) return false;
    Next();
    return true;
  }
  void Unexpected(std::string_view wanted) {
    const std::string_view found = Next().spelling;
    context_.Fail("expected %.*s, found %.*s", Quoted(wanted), wanted.data(), Quoted(found),
                  found.data());
  }
  void Expect(std::string_view word) {
    if (!Accept(word)) Unexpected(word);
  }
  void Close() {
    if (Peek().type != Token::kClose) Unexpected("the end of the tag");
    Next();
  }
  std::string_view Name() {
    if (Peek().type != Token::kName) Unexpected("a name");
    return Next().spelling;
  }
  // Whether there is another item before `closer`. It passes commas and the closer.
  bool More(const NodeList& items, std::string_view closer) {
    if (items.first() != nullptr && !Sees({closer})) Expect(",");
    return context_.ok() && !Accept(closer);
  }

  Node* New(Node::Type type, const Node* subject = nullptr, std::string_view name = "") {
    Node* node = context_.New(Node{.type = type, .line = line_, .name = name, .subject = subject});
    return node != nullptr ? node : &discarded_;
  }
  Node* Constant(const Value& value) {
    Node* node = New(Node::kConstant);
    node->value = value;
    return node;
  }
  // A list or a tuple. One of constants is made once, not in each turn of a loop.
  Node* Collection(Node::Type type, const NodeList& items) {
    Value constants = Value::Of(type == Node::kList ? Kind::kList : Kind::kTuple);
    const Node* item = items.first();
    for (; context_.ok() && item != nullptr && item->type == Node::kConstant; item = item->next) {
      context_.Push(constants, item->value);
    }
    if (item == nullptr) return Constant(constants);
    Node* node = New(type);
    node->list = items.first();
    return node;
  }

  Node* Statement() {
    const std::string_view word = Name();
    if (word == "if") return If();
    if (word == "for") return For();
    if (word == "set") return Set();
    if (word == "macro") return Macro();
    if (word == "filter") return Capture(Filters(Filter(nullptr)), "endfilter");
    // transformers' mark around what the assistant says.
    if (word == "generation") return Capture(nullptr, "endgeneration");
    if ((word == "break" || word == "continue") && in_loop_) {
      return New(word == "break" ? Node::kBreak : Node::kContinue);
    }
    if (word.starts_with("e") || word == "break" || word == "continue") {
      context_.Fail("unexpected '%.*s'", Quoted(word), word.data());
    }
    context_.Unsupported("the tag", word);
    return &discarded_;
  }

  const Node* Body(Words ends) {
    Accept(":");
    Close();
    return Statements(ends);
  }
  const Node* BodyUpTo(std::string_view end) {
    const Node* body = Body({end});
    Expect(end);
    return body;
  }

  Node* If() {
    Node* first = New(Node::kIf);
    for (Node* branch = first;;) {
      branch->condition = Or();
      branch->body = Body({"endif", "elif", "else"});
      if (!Accept("elif")) {
        if (Accept("else")) branch->other = Body({"endif"});
        Expect("endif");
        return first;
      }
      Node* alternative = New(Node::kIf);
      branch->other = alternative;
      branch = alternative;
    }
  }

  Node* For() {
    Node* node = New(Node::kFor);
    node->target = Targets();
    Expect("in");
    node->subject = Tuple(&Parser::Or);
    if (Accept("if")) node->condition = Expression();
    if (Sees({"recursive"})) context_.Unsupported("a recursive loop");
    const bool outer = std::exchange(in_loop_, true);
    node->body = Body({"endfor", "else"});
    in_loop_ = outer;
    if (Accept("else")) node->other = Body({"endfor"});
    Expect("endfor");
    return node;
  }

  Node* Set() {
    const Node* target = Targets();
    Node* node = Accept("=") ? New(Node::kSet, Expressions()) : Capture(Filters(nullptr), "endset");
    node->target = target;
    return node;
  }

  Node* Capture(const Node* filters, std::string_view end) {
    Node* node = New(Node::kCapture, filters);
    node->body = BodyUpTo(end);
    return node;
  }

  Node* Macro() {
    Node* node = New(Node::kMacro, nullptr, Name());
    Expect("(");
    NodeList parameters;
    while (More(parameters, ")")) {
      const std::string_view name = Name();
      parameters.Add(New(Node::kOperand, Accept("=") ? Expression() : nullptr, name));
    }
    node->list = parameters.first();
    const bool outer = std::exchange(in_loop_, false);
    node->body = BodyUpTo("endmacro");
    in_loop_ = outer;
    return node;
  }

  Node* Targets() { return Tuple(&Parser::Target); }
  Node* Target() {
    const Context::Nested nested(context_);
    if (Accept("(")) {
      Node* inner = Targets();
      Expect(")");
      return inner;
    }
    Node* node = New(Node::kName, nullptr, Name());
    return Accept(".") ? New(Node::kAttribute, node, Name()) : node;
  }

  // One item, or a tuple of those that commas part.
  Node* Tuple(Node* (Parser::*item)()) {
    Node* first = (this->*item)();
    if (!Sees({","})) return first;
    NodeList items;
    items.Add(first);
    while (Accept(",") && Peek().type != Token::kClose && !Sees({")", "in"})) {
      items.Add((this->*item)());
    }
    return Collection(Node::kTuple, items);
  }
  Node* Expressions() { return Tuple(&Parser::Expression); }

  Node* Expression() {
    const Context::Nested nested(context_);
    Node* node = Or();
    while (Accept("if")) {
      node = New(Node::kChoice, node);
      node->condition = Or();
      if (Accept("else")) node->other = Expression();
    }
    return node;
  }

  // Operators of one precedence make a list, so that a long sum is not a deep tree.
  Node* Chain(Node::Type type, Words operators, Node* (Parser::*operand)()) {
    const Context::Nested nested(context_);
    Node* first = (this->*operand)();
    NodeList rest;
    for (;;) {
      const bool is_not_in = type == Node::kCompare && Sees({"not"}) && Sees({"in"}, 1);
      if (!is_not_in && !Sees(operators)) break;
      if (is_not_in) Next();
      const std::string_view spelling = Next().spelling;
      rest.Add(New(Node::kOperand, (this->*operand)(), is_not_in ? "not in" : spelling));
    }
    if (rest.first() == nullptr) return first;
    Node* node = New(type, first);
    node->list = rest.first();
    return node;
  }
  Node* Or() { return Chain(Node::kOr, {"or"}, &Parser::And); }
  Node* And() { return Chain(Node::kAnd, {"and"}, &Parser::Not); }
  Node* Not() {
    if (!Accept("not")) {
      return Chain(Node::kCompare, {"==", "!=", "<", "<=", ">", ">=", "in"}, &Parser::Sum);
    }
    const Context::Nested nested(context_);
    return New(Node::kNot, Not());
  }
  Node* Sum() { return Chain(Node::kArithmetic, {"+", "-"}, &Parser::Concatenation); }
  Node* Concatenation() { return Chain(Node::kArithmetic, {"~"}, &Parser::Product); }
  Node* Product() { return Chain(Node::kArithmetic, {"*", "/", "//", "%"}, &Parser::Power); }
  Node* Power() { return Chain(Node::kArithmetic, {"**"}, &Parser::Filtered); }

  Node* Filtered() {
    for (Node* node = Signed();;) {
      node = Filters(node);
      if (!Accept("is")) return node;
      node = Test(node);
    }
  }
  Node* Filters(Node* node) {
    while (Accept("|")) node = Filter(node);
    return node;
  }
  Node* Filter(const Node* subject) {
    Node* node = New(Node::kFilter, subject, Name());
    if (Accept("(")) node->list = Arguments();
    return node;
  }
  Node* Test(const Node* subject) {
    const bool is_negated = Accept("not");
    Node* node = New(Node::kTest, subject, Name());
    const Token::Type next = Peek().type;
    if (Accept("(")) {
      node->list = Arguments();
    } else if (next == Token::kLiteral || Sees({"[", "{"}) ||
               (next == Token::kName && !Sees({"else", "or", "and"}))) {
      node->list = New(Node::kOperand, Postfix(Primary()));
    }
    return is_negated ? New(Node::kNot, node) : node;
  }

  Node* Signed() {
    if (!Sees({"-", "+"})) return Postfix(Primary());
    const Context::Nested nested(context_);
    const std::string_view sign = Next().spelling;
    return New(Node::kSign, Signed(), sign);
  }

  Node* Primary() {
    if (Peek().type == Token::kLiteral) {
      Value value = Next().value;
      while (value.is(Kind::kText) && Peek().type == Token::kLiteral &&
             Peek().value.is(Kind::kText)) {
        context_.Append(value, Next().value);
      }
      return Constant(value);
    }
    if (Accept("true") || Accept("True")) return Constant(Value::Bool(true));
    if (Accept("false") || Accept("False")) return Constant(Value::Bool(false));
    if (Accept("none") || Accept("None")) return Constant(Value::None());
    if (Peek().type == Token::kName) return New(Node::kName, nullptr, Name());
    NodeList items;
    if (Accept("(")) {
      Node* inner = Sees({")"}) ? Collection(Node::kTuple, items) : Expressions();
      Expect(")");
      return inner;
    }
    if (Accept("[")) {
      while (More(items, "]")) items.Add(Expression());
      return Collection(Node::kList, items);
    }
    if (!Accept("{")) Unexpected("an expression");
    while (More(items, "}")) {
      items.Add(Expression());
      Expect(":");
      items.Add(Expression());
    }
    Node* node = New(Node::kMap);
    node->list = items.first();
    return node;
  }

  Node* Postfix(Node* node) {
    for (;;) {
      if (Accept("(")) {
        node = New(Node::kCall, node);
        node->list = Arguments();
      } else if (Accept("[")) {
        node = Subscript(node);
        Expect("]");
      } else if (!Accept(".")) {
        return node;
      } else if (Peek().value.is(Kind::kInteger)) {
        node = New(Node::kItem, node);
        node->other = Constant(Next().value);
      } else {
        node = New(Node::kAttribute, node, Name());
      }
    }
  }

  Node* Subscript(const Node* subject) {
    Node* node = New(Node::kItem, subject);
    Node* start = Sees({":"}) ? Constant(Value::None()) : Expression();
    node->other = start;
    if (!Sees({":"})) return node;
    NodeList bounds;
    bounds.Add(start);
    for (int i = 0; i < 2; ++i) {
      bounds.Add(Accept(":") && !Sees({":", "]"}) ? Expression() : Constant(Value::None()));
    }
    node->type = Node::kSlice;
    node->list = bounds.first();
    return node;
  }

  const Node* Arguments() {
    NodeList arguments;
    bool has_keyword = false;
    while (More(arguments, ")")) {
      std::string_view keyword = "";
      if (Sees({"**"}) || (Sees({"*"}) && !has_keyword)) {
        keyword = Next().spelling;
      } else if (has_keyword || Sees({"="}, 1)) {
        keyword = Name();
        Expect("=");
      }
      has_keyword = !keyword.empty();
      arguments.Add(New(Node::kOperand, Expression(), keyword));
    }
    return arguments.first();
  }

  Context& context_;
  const Vector<Token>& tokens_;
  size_t at_ = 0;
  uint32_t line_ = 1;
  bool in_loop_ = false;
  Node discarded_;  // Stands in for new nodes after a failure.
};

}  // namespace

const Node* Parse(Context& context, std::string_view source) {
  Vector<Token> tokens(context.allocator());
  Tokenize(context, source, tokens);
  if (!context.ok()) return nullptr;
  Parser parser(context, tokens);
  const Node* statements = parser.Statements({});
  return context.ok() ? statements : nullptr;
}

}  // namespace tiercel::text::jinja
