#include <algorithm>
#include <set>

#include "serialization/mge/lower.h"

namespace tiercel::mge {
namespace {

// Each try lowers the whole graph again, so a file with many inputs would take quadratic time.
constexpr int kMaxDimensionsTried = 128;

struct Place {
  bool operator==(const Place&) const = default;

  size_t input;
  int axis;
};
using Places = std::vector<Place>;

std::string UsualName(const Dims& shape, int axis) {
  if (axis == 0 && shape.size() > 1) return "batch";
  const bool image = shape.size() == 4;
  const int height = image && shape[3] <= 4 && shape[1] > 4 && shape[1] > shape[3] ? 1 : 2;
  if (image && axis == height) return "height";
  if (image && axis == height + 1) return "width";
  return "dim" + std::to_string(axis);
}

class Search {
 public:
  explicit Search(const SourceGraph& source)
      : source_(source),
        inputs_(InputsOf(source)),
        declared_(DeclaredSignature(source)),
        open_(declared_) {
    for (size_t input = 0; input < inputs_.size(); ++input) {
      for (int axis = 0; axis < inputs_[input]->shape.size(); ++axis)
        fixed_.push_back({input, axis});
    }
  }

  Signature Run() {
    Lower(source_, declared_);
    for (int tries = 0; tries < kMaxDimensionsTried && !fixed_.empty(); ++tries) {
      // A size may change alone, or only with its likes in other inputs, or only with all likes.
      const Place place = fixed_.front();
      Places tried;
      for (const Places& group : {Places{place}, Likes(place, true), Likes(place, false)}) {
        if (std::exchange(tried, group) != group && TryToOpen(group)) break;
      }
      std::erase(fixed_, place);
    }
    return open_;
  }

 private:
  int64_t SizeAt(const Place& place) const { return declared_[place.input][place.axis].size; }

  Places Likes(const Place& place, bool on_same_axis) const {
    Places likes = fixed_;
    std::erase_if(likes, [&](const Place& other) {
      return SizeAt(other) != SizeAt(place) || (on_same_axis && other.axis != place.axis);
    });
    return likes;
  }

  static Signature With(Signature signature, const Places& group, int64_t size,
                        const std::string& name = "") {
    for (const auto& [input, axis] : group) {
      const int64_t declared = signature[input][axis].size;
      signature[input][axis] = {size, name, size < 0 ? declared : -1};
    }
    return signature;
  }

  bool Fits(const Signature& signature) const {
    for (const std::vector<graph::DeclaredDim>& dims : signature) {
      Dims shape;
      for (const graph::DeclaredDim& dim : dims) shape.push_back(std::max<int64_t>(dim.size, 1));
      if (!IsValidShape(shape)) return false;
    }
    try {
      Lower(source_, signature);
      return true;
    } catch (const Failure&) {
      return false;
    }
  }

  bool TryToOpen(const Places& group) {
    const Place first = group.front();
    const int64_t size = SizeAt(first);
    // Size 1 would prove nothing, since it broadcasts.
    const auto fits = [&](int64_t other) {
      return other > 1 && Fits(With(declared_, group, other));
    };
    if (!fits(2 * size) && !fits(size / 2) && !fits(size + 1)) return false;

    // The graph takes dimensions of one name to be equal where they meet.
    std::string name = UsualName(inputs_[first.input]->shape, first.axis);
    if (names_.contains(name)) name = inputs_[first.input]->name + "_" + name;
    Signature wider = With(open_, group, -1, name);
    if (!Fits(wider)) return false;
    open_ = std::move(wider);
    names_.insert(name);
    for (const Place& place : group) std::erase(fixed_, place);
    return true;
  }

  const SourceGraph& source_;
  std::vector<const SourceTensor*> inputs_;
  Signature declared_;
  Signature open_;
  Places fixed_;  // Those that are yet to be tried.
  std::set<std::string> names_;
};

}  // namespace

Signature FindSignature(const SourceGraph& source) { return Search(source).Run(); }

}  // namespace tiercel::mge
