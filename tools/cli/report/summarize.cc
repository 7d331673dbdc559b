#include "tools/cli/report/summarize.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "convert/arrays/errors.h"

namespace tiercel::cli {
namespace {

constexpr size_t kValuesShown = 10;

// Zero unless the array has the type and shape of class scores.
size_t ClassCount(const Array& array) {
  Shape shape = array.shape;
  while (shape.size() > 2 && shape.back() == 1) shape.pop_back();
  // A model that pools over NHWC may keep its dimensions too.
  if (shape.size() == 4 && shape[1] == 1 && shape[2] == 1) shape = {shape[0], shape[3]};
  if (!array.type.IsFloat() || shape.empty() || shape.size() > 2 || array.size() == 0) return 0;
  return shape.back() > 1 ? shape.back() : 0;
}

bool AreProbabilities(const std::vector<double>& scores, size_t classes) {
  constexpr double kSlack = 0.01;  // Enough for a softmax in bfloat16.
  for (size_t start = 0; start < scores.size(); start += classes) {
    const auto row = std::span(scores).subspan(start, classes);
    const double sum = std::accumulate(row.begin(), row.end(), 0.0);
    if (std::ranges::min(row) < 0 || std::abs(sum - 1) > kSlack) return false;
  }
  return true;
}

std::vector<RankedClass> RankRow(std::span<const double> scores, bool softmax, size_t count,
                                 const Labels::Names* names) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return scores[a] > scores[b]; });
  const double highest = scores[order[0]];
  double total = 0;
  for (const double score : scores) total += std::exp(score - highest);

  order.resize(std::min(order.size(), count));
  std::vector<RankedClass> top;
  top.reserve(order.size());
  for (const size_t i : order) {
    top.push_back({i, names == nullptr ? "" : (*names)[i], scores[i],
                   softmax ? std::exp(scores[i] - highest) / total : scores[i]});
  }
  return top;
}

OutputSummary SummarizeOne(const NamedArray& output, const Ranking& ranking) {
  const std::vector<double> values = ToDoubles(output.array);
  OutputSummary summary;
  summary.name = output.name;
  summary.type = output.array.type;
  summary.shape = output.array.shape;
  summary.first_values.assign(values.data(), values.data() + std::min(values.size(), kValuesShown));
  const bool has_nan = std::ranges::any_of(values, [](double value) { return std::isnan(value); });
  const bool has_order = !values.empty() && !has_nan;
  summary.min = has_order ? std::ranges::min(values) : NAN;
  summary.max = has_order ? std::ranges::max(values) : NAN;
  summary.mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());

  const size_t classes = ClassCount(output.array);
  const Labels::Names* names =
      WithContext(ranking.label_file, [&] { return ranking.labels.For(classes); });
  const bool labels_fit = ranking.label_file.empty() || names != nullptr;
  if (ranking.top == 0 || classes == 0 || !labels_fit) return summary;
  if (has_nan) {
    if (ranking.required) throw Failure("cannot rank output '" + output.name + "': it holds NaN");
    return summary;
  }
  summary.softmax_applied = !AreProbabilities(values, classes);
  for (size_t start = 0; start < values.size(); start += classes) {
    summary.top.push_back(RankRow(std::span(values).subspan(start, classes),
                                  summary.softmax_applied, ranking.top, names));
  }
  return summary;
}

}  // namespace

std::vector<OutputSummary> Summarize(const std::vector<NamedArray>& outputs,
                                     const Ranking& ranking) {
  std::vector<OutputSummary> summaries;
  bool any_ranked = false;
  std::string found;
  for (const NamedArray& output : outputs) {
    any_ranked |= !summaries.emplace_back(SummarizeOne(output, ranking)).top.empty();
    found += (found.empty() ? "'" : ", '") + output.name + "' (" + output.array.type.Name() + " " +
             ShapeText(output.array.shape) + ")";
  }
  if (any_ranked || !ranking.required) return summaries;
  if (ranking.label_file.empty()) {
    throw Failure("--top: expected an output of class scores, batch x classes, found " + found);
  }
  const Labels::Names& names = ranking.labels.readings[0];
  throw Failure(ranking.label_file + ": expected exactly one label for each class of " + found +
                ", found " + std::to_string(names.size()) + " labels, from '" + names.front() +
                "' to '" + names.back() + "'");
}

}  // namespace tiercel::cli
