#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "dnn/core/groups.h"
#include "dnn/core/ops.h"
#include "graph/ir/dim.h"
#include "graph/ir/symbols.h"

// The compiler's form of a model: regions of nodes in single-assignment form. Builder makes them.
// The Graph owns every Value, Node and Region, and pointers to them stay valid as long as it lives,
// even after erasure.

namespace tiercel::graph {

class Graph;
class Node;
class Region;

// A constant's dense elements, aligned for their type. The pointer keeps their owner alive: use
// shared_ptr's aliasing constructor to point into a mapped file or a parsed message.
using Bytes = std::shared_ptr<const std::byte>;

// Uninitialised memory for a constant. Null if there is not enough.
std::shared_ptr<std::byte> AllocateBytes(size_t size);

// Takes over a string or a vector without copying its elements.
template <class Container>
Bytes AdoptBytes(Container container) {
  const auto owner = std::make_shared<const Container>(std::move(container));
  return {owner, reinterpret_cast<const std::byte*>(owner->data())};
}

// Integer and bool tensors of a fixed size up to this have their contents tracked.
inline constexpr int kMaxTrackedElements = kMaxShapeExprStack;

// What is known of a tensor before the model runs.
struct TensorFacts {
  DType type = DType::kUndefined;
  std::optional<Shape> shape;  // Nothing if even the rank is unknown.
  // The elements in row-major order, any of which may be Unknown.
  std::optional<std::vector<Dim>> contents;
};

struct Use {
  Node* node;  // See Node::is_sink.
  int index;
};

// A node's output, a region's parameter, or a constant. Constants belong to no region, and any
// region may use them.
class Value {
 public:
  // Dense, below Graph::value_count.
  int id() const { return id_; }
  // With all that the graph has learned so far applied.
  const TensorFacts& facts() const;
  DType type() const { return facts_.type; }
  bool has_rank() const { return facts_.shape.has_value(); }
  // -1 if unknown.
  int rank() const { return facts_.shape ? facts_.shape->size() : -1; }
  // Empty if the rank is unknown.
  const Shape& shape() const;
  // Nothing unless the rank is known and every dimension is a number.
  std::optional<Dims> fixed_shape() const;
  // The elements of a small integer or bool tensor if all are known numbers, constant or not.
  std::optional<std::vector<int64_t>> integers() const;

  bool is_constant() const { return region_ == nullptr; }
  // A constant's elements.
  const Bytes& bytes() const { return bytes_; }
  const std::byte* data() const { return bytes_.get(); }
  size_t byte_size() const;

  Node* producer() const { return producer_; }  // Null for parameters and constants.
  Region* region() const { return region_; }
  std::span<const Use> uses() const { return uses_; }

  // Makes every user read `other` instead.
  void ReplaceUsesWith(Value* other);

  std::string name;  // For messages; may be empty.

 private:
  friend class Graph;
  friend class Node;
  friend class Region;

  int id_ = 0;
  Symbols* symbols_ = nullptr;
  mutable TensorFacts facts_;
  mutable int64_t epoch_ = -1;
  Bytes bytes_;
  Node* producer_ = nullptr;
  Region* region_ = nullptr;
  std::vector<Use> uses_;
};

// Set on the first of `size` consecutive nodes.
struct GroupMark {
  GroupKind kind;
  int size;
};

class Node {
 public:
  // Dense, below Graph::node_count.
  int id() const { return id_; }
  const Op& op() const { return op_; }
  // Null if the node is another operator.
  template <class Parameters>
  const Parameters* As() const {
    return is_sink_ ? nullptr : std::get_if<Parameters>(&op_);
  }
  // A sink stands for its region's results in use lists. It has no operator and is not listed.
  bool is_sink() const { return is_sink_; }

  const std::vector<Value*>& inputs() const { return inputs_; }
  const std::vector<Value*>& outputs() const { return outputs_; }
  Value* input(int index) const { return inputs_[index]; }
  Value* output(int index = 0) const { return outputs_[index]; }
  int input_count() const { return static_cast<int>(inputs_.size()); }
  // An If's two branches, or a Loop's body.
  const std::vector<Region*>& regions() const { return regions_; }

  Region* region() const { return region_; }  // Null once erased.
  Node* next() const { return next_; }
  Node* previous() const { return previous_; }

  // These leave the outputs' facts as they are.
  void SetInput(int index, Value* value);
  void SetInputs(std::vector<Value*> values);
  // For an unused output of an If or Loop, whose regions' results the caller trims to match.
  void EraseOutput(int index) { outputs_.erase(outputs_.begin() + index); }

  // The names of the source model's nodes that this one came from, or of the first few.
  std::vector<std::string_view> sources;
  // Computes in fp32, and stores its outputs so, under a lowered precision.
  bool keep_fp32 = false;
  std::optional<GroupMark> group;

 private:
  friend class Graph;
  friend class Region;

  void Link(int index);
  void Unlink(int index);

  int id_ = 0;
  bool is_sink_ = false;
  Op op_;
  std::vector<Value*> inputs_;
  std::vector<int> use_slots_;  // Where each input's use list has this node.
  std::vector<Value*> outputs_;
  std::vector<Region*> regions_;
  Region* region_ = nullptr;
  Node* previous_ = nullptr;
  Node* next_ = nullptr;
};

// Nodes in an order in which they can run. They use only constants and this region's own values.
class Region {
 public:
  Scope scope() const { return scope_; }
  const std::vector<Value*>& parameters() const { return parameters_; }
  const std::vector<Value*>& results() const { return sink_->inputs(); }
  Node* first() const { return first_; }
  Node* last() const { return last_; }
  // A snapshot, which later changes leave alone.
  std::vector<Node*> nodes() const;

  void SetParameters(std::vector<Value*> values) { parameters_ = std::move(values); }
  void SetResults(std::vector<Value*> values) { sink_->SetInputs(std::move(values)); }
  // Moves `node` here from wherever it is. Null for `before` is the end.
  void Insert(Node* node, Node* before);
  // Nothing may use the node's outputs any more.
  void Erase(Node* node);
  // Drops every node and result.
  void Clear();

 private:
  friend class Graph;

  void Detach(Node* node);

  Scope scope_ = kMainScope;
  std::vector<Value*> parameters_;
  Node* sink_ = nullptr;
  Node* first_ = nullptr;
  Node* last_ = nullptr;
};

// A dimension as the source model declares it.
struct DeclaredDim {
  int64_t size = -1;   // Negative if not fixed.
  std::string name;    // May be empty.
  int64_t usual = -1;  // See Port::usual_shape.
};

// An input or output of the model. Its type and shape are those of the main region's parameter or
// result of the same index, which may have been narrowed by what the operators require. A result
// may be a constant or an input, and may repeat.
struct Port {
  std::string name;
  std::vector<std::string> dim_names;  // One for each dimension, or none.
  // For a value of handles: what each level of them is, outermost first, and the type of a map's
  // keys.
  std::vector<ValueKind> containers = {};
  DType key_type = DType::kUndefined;

  // A constant that stands for an input that the caller leaves out.
  Value* default_value = nullptr;
  // A shape that the source model was saved with, if it gives one.
  std::vector<int64_t> usual_shape = {};
};

// A dimension of an input that must equal one that comes earlier. The optimizer relies on these,
// and on the inputs' fixed dimensions, so whoever runs the graph has to check both.
struct InputEquality {
  int input;
  int axis;
  int earlier_input;
  int earlier_axis;
};

class Graph {
 public:
  Graph();
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  Region& main() const { return *main_; }
  Symbols& symbols() const { return *symbols_; }

  // At most kMaxRank dimensions; nothing for an unknown rank.
  Value* AddInput(std::string name, DType type,
                  const std::optional<std::vector<DeclaredDim>>& dims);
  void AddOutput(std::string name, Value* value, std::vector<std::string> dim_names = {});
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }
  Port& last_input() { return inputs_.back(); }
  Port& last_output() { return outputs_.back(); }
  std::vector<InputEquality> InputEqualities() const;

  // `shape` has passed IsValidShape and `bytes` holds that many elements. Small constants of equal
  // type, shape and bytes are one Value.
  Value* Constant(DType type, const Dims& shape, Bytes bytes);
  // Lets go of a large constant's bytes if nothing uses it. It must not be used again.
  static void ReleaseIfUnused(Value* constant);

  // The number that stands for `text` in a constant of strings.
  int64_t InternString(std::string_view text);
  const std::deque<std::string>& strings() const { return strings_; }

  // The source model's own keys and values, which the runtime hands on.
  std::vector<std::pair<std::string, std::string>> metadata;

  // The float32 weights were widened from 16 bits. A file stores those that still fit in 16.
  bool has_widened_weights = false;

  // The parts that Builder assembles. NewNode copies what the spans in `op` point to.
  Node* NewNode(const Op& op, std::vector<Value*> inputs, std::vector<TensorFacts> outputs,
                std::vector<Region*> regions = {});
  Region* NewRegion();
  Value* AddParameter(Region& region, TensorFacts facts);
  std::string_view KeepName(std::string_view name);

  int value_count() const { return static_cast<int>(values_.size()); }
  int node_count() const { return static_cast<int>(nodes_.size()); }

 private:
  Value* NewValue(TensorFacts facts);

  std::unique_ptr<Symbols> symbols_;
  std::deque<Value> values_;
  std::deque<Node> nodes_;
  std::deque<Region> regions_;
  std::deque<std::vector<Instruction>> programs_;
  std::deque<std::vector<int64_t>> codes_;
  std::set<std::string, std::less<>> names_;
  std::deque<std::string> strings_ = {""};
  std::unordered_map<std::string_view, int64_t> string_numbers_ = {{"", 0}};
  std::unordered_map<std::string, Value*> small_constants_;
  Region* main_ = nullptr;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

}  // namespace tiercel::graph
