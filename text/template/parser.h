#pragma once

#include <string_view>

#include "text/template/context.h"

namespace tiercel::text::jinja {

// A statement or an expression. A list of them is linked through `next`.
struct Node {
  enum Type : uint8_t {
    kConstant,  // `value`
    kName,      // `name`
    kList,      // The items are `list`. So are those of the next two.
    kTuple,
    kMap,        // Keys and values in turn.
    kAttribute,  // subject.name
    kItem,       // subject[other]
    kSlice,      // subject[start:stop:step], all three in `list`
    kCall,       // subject(list)
    kFilter,     // subject | name(list). With no subject it filters the text of a block.
    kTest,       // subject is name(list)
    kOperand,    // In a list: `subject`, after the keyword, operator or stars in `name`.
    kSign,       // name subject
    kNot,
    kAnd,  // `subject`, then the operands in `list`. So are the next three.
    kOr,
    kCompare,
    kArithmetic,
    kChoice,  // subject if condition else other

    kPrint,    // {{ subject }}
    kIf,       // if condition: body, else other
    kFor,      // for target in subject if condition: body, else other
    kSet,      // set target = subject
    kCapture,  // `body`, through the filters in `subject`, is set to `target` or else printed.
    kMacro,    // macro name(list): body. A parameter is an operand, with its default as subject.
    kBreak,
    kContinue,
  };

  Type type = kConstant;
  uint32_t line = 0;
  std::string_view name = "";
  Value value = {};
  const Node* subject = nullptr;
  const Node* other = nullptr;
  const Node* condition = nullptr;
  const Node* target = nullptr;
  const Node* list = nullptr;
  const Node* body = nullptr;
  const Node* next = nullptr;
};

// The statements of `source`, which is valid UTF-8. They mean nothing if the Context has failed.
const Node* Parse(Context& context, std::string_view source);

}  // namespace tiercel::text::jinja
