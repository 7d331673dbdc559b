#include "dnn/cuda/testing/selection.h"

#include <fnmatch.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <stdexcept>

#include "dnn/cuda/algorithms.h"

namespace tiercel::cuda {

Selection::Selection(std::initializer_list<const char*> patterns) {
  std::set<const char*> unmatched = patterns;
  const auto matches = [&](const auto& offer) {
    bool any = false;
    for (const char* pattern : patterns) {
      if (fnmatch(pattern, offer.algorithm.name, 0) != 0) continue;
      unmatched.erase(pattern);
      any = true;
    }
    return any;
  };
  std::ranges::copy_if(AllAlgorithms().algorithms, std::back_inserter(algorithms_), matches);
  std::ranges::copy_if(AllAlgorithms().group_algorithms, std::back_inserter(group_algorithms_),
                       matches);
  if (!unmatched.empty()) throw std::invalid_argument(*unmatched.begin());
}

Selection Selection::With(std::span<const Offer<Algorithm>> algorithms,
                          std::span<const Offer<GroupAlgorithm>> group_algorithms) const {
  Selection more = *this;
  std::ranges::copy(algorithms, std::back_inserter(more.algorithms_));
  std::ranges::copy(group_algorithms, std::back_inserter(more.group_algorithms_));
  return more;
}

AlgorithmList Selection::list() const {
  return {algorithms_, group_algorithms_, AllAlgorithms().includes};
}

}  // namespace tiercel::cuda
