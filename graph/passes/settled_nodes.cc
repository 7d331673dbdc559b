#include "graph/passes/settled_nodes.h"

#include <algorithm>
#include <functional>
#include <type_traits>
#include <utility>

namespace tiercel::graph {
namespace {

// Equal for nodes with the same operator, parameters and inputs.
const std::string& WriteKey(const Node& node, std::string& key) {
  key.clear();
  const auto write = [&](auto number) {
    key.append(reinterpret_cast<const char*>(&number), sizeof(number));
  };
  const auto write_field = [&]<class Member>(int, const char*, const Member& member) {
    if constexpr (std::is_scalar_v<Member>) {
      write(member);
    } else {
      write(member.size());
      for (const auto& item : member) {
        if constexpr (std::is_same_v<Member, ScalarProgram>) {
          write(item.opcode);
          write(item.type);
          for (const uint8_t operand : item.operands) write(operand);
          write(item.immediate);
        } else {
          write(item);
        }
      }
    }
  };
  Op op = node.op();
  write(IdOf(op));
  VisitFields(op, write_field);
  for (const Value* input : node.inputs()) write(input);
  return key;
}

// Spreads consecutive numbers, which would otherwise fill one long run of slots. No two collide.
size_t HashOfId(const Node& node) {
  const size_t mixed = static_cast<size_t>(node.id()) * 0x9e3779b97f4a7c15;
  return mixed ^ (mixed >> 32);
}

}  // namespace

void SettledNodes::Table::Insert(size_t hash, Node* node) {
  if (2 * used_ >= slots_.size()) {
    const std::vector<Slot> old =
        std::exchange(slots_, std::vector<Slot>(std::max<size_t>(16, 4 * slots_.size())));
    used_ = 0;
    for (const Slot& slot : old) {
      if (slot.node != nullptr) Insert(slot.hash, slot.node);
    }
  }
  const size_t mask = slots_.size() - 1;
  size_t index = hash & mask;
  while (slots_[index].node != nullptr && slots_[index].hash != hash) index = (index + 1) & mask;
  used_ += slots_[index].node == nullptr ? 1 : 0;
  slots_[index] = {hash, node};
}

Node* SettledNodes::Table::Find(size_t hash, const auto& matches) const {
  if (slots_.empty()) return nullptr;
  const size_t mask = slots_.size() - 1;
  for (size_t index = hash & mask; slots_[index].node != nullptr; index = (index + 1) & mask) {
    if (slots_[index].hash == hash && matches(*slots_[index].node)) return slots_[index].node;
  }
  return nullptr;
}

void SettledNodes::Add(Node& node) {
  by_id_.Insert(HashOfId(node), &node);
  if (node.regions().empty()) by_key_.Insert(std::hash<std::string>()(WriteKey(node, key_)), &node);
}

bool SettledNodes::Contains(const Node& node) const {
  return by_id_.Find(HashOfId(node), [&](const Node& other) { return &other == &node; }) != nullptr;
}

Node* SettledNodes::FindEquivalent(const Node& node) {
  return by_key_.Find(std::hash<std::string>()(WriteKey(node, key_)), [&](const Node& other) {
    return &other != &node && other.region() == node.region() &&
           WriteKey(other, other_key_) == key_;
  });
}

}  // namespace tiercel::graph
