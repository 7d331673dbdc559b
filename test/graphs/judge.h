#pragma once

#include <functional>
#include <string>

#include "graph/optimizer.h"
#include "graph/testing/script.h"

namespace tiercel::graph {

// What is on trial.
struct Subject {
  std::function<Status(Graph&, const OptimizeOptions&)> optimize = Optimize;
  std::string device = "cpu";
};

// In rising order of concern.
enum class Verdict : uint8_t {
  kInvalid,  // The graph does not run, as written, on the reference kernels.
  kAgreed,
  kUnstable,  // The runs differ, but as rounding errors or an overflow can explain.
  kDisagreed,
};

struct Judgement {
  Verdict verdict = Verdict::kInvalid;
  std::string reason;
};

// Takes the script's result on the reference kernels as right, and compares with it the optimized
// graph on those kernels, and both graphs in the runtime. Dynamic sizes take several values.
Judgement Judge(const Script& script, const Subject& subject = {});

// Shortens a script on which the runs disagree, for as long as they still do.
Script Shrink(Script script, const Subject& subject = {});

// The first rewrite after which the runs disagree, or "none" if they do without any.
std::string FirstBadRewrite(const Script& script, const Subject& subject = {});

}  // namespace tiercel::graph
