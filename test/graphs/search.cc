#include "test/graphs/search.h"

#include "test/graphs/generator.h"

namespace tiercel::graph {

std::string Findings::Counts() const {
  return std::to_string(agreed) + " graphs agree, " + std::to_string(disagreed) + " disagree, " +
         std::to_string(unstable) + " differ through rounding or overflow, and " +
         std::to_string(invalid) + " are invalid";
}

Findings Search(uint64_t first, uint64_t count, const Subject& subject) {
  Findings found;
  for (uint64_t seed = first; seed < first + count && found.disagreed < 10; ++seed) {
    const Script script = RandomGraph(seed);
    const Verdict verdict = Judge(script, subject).verdict;
    found.agreed += verdict == Verdict::kAgreed;
    found.unstable += verdict == Verdict::kUnstable;
    found.invalid += verdict == Verdict::kInvalid;
    if (verdict != Verdict::kDisagreed) continue;
    ++found.disagreed;
    const Script small = Shrink(script, subject);
    found.faults += "seed " + std::to_string(seed) + ": " + Judge(small, subject).reason +
                    "\nfirst bad rewrite: " + FirstBadRewrite(small, subject) + "\n" + Text(small);
  }
  return found;
}

}  // namespace tiercel::graph
