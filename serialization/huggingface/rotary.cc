#include "serialization/huggingface/rotary.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

namespace tiercel::huggingface {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr const char* kTrainedLength = "original_max_position_embeddings";

struct Frequencies {
  std::vector<double> radians;  // By which each pair turns from one position to the next.
  double magnitude = 1;
  std::optional<int64_t> position_limit = {};
};

// From version 5 on, transformers writes "rope_parameters", perhaps one for each type of layer.
// Before, it wrote "rope_scaling", and Gemma 3's sliding layers had their own base and no scaling.
struct Settings {
  Settings(const Object& config, const std::string& layer_type) {
    const bool is_local = layer_type == "sliding_attention" && config.Has("rope_local_base_freq");
    Object own;
    if (config.Has("rope_parameters")) {
      own = config.Child("rope_parameters");
      if (own.Has(layer_type)) own = own.Child(layer_type);
    }
    if (config.Has("rope_scaling") && !is_local) own = config.Child("rope_scaling").Over(own);
    all = own.Over(config);
    base = all.Positive(is_local && !own.Has("rope_theta") ? "rope_local_base_freq" : "rope_theta");
    type = own.Has("rope_type") ? own.Text("rope_type") : own.Has("type") ? own.Text("type") : type;
    length = config.Size("max_position_embeddings");
    trained_length = config.Has(kTrainedLength) ? config.Size(kTrainedLength)
                     : own.Has(kTrainedLength)  ? own.Size(kTrainedLength)
                                                : length;
  }

  // How many times longer the context was made.
  double Stretch() const {
    return all.Positive("factor", static_cast<double>(length) / trained_length);
  }

  Object all;
  std::string type = "default";
  double base;
  int64_t length;
  int64_t trained_length;
};

// Divides a frequency by `factor` if `share` is 1 or more, and leaves it if that is 0 or less.
void Slow(double& radians, double factor, double share) {
  radians = std::lerp(radians, radians / factor, std::clamp(share, 0.0, 1.0));
}

void ScaleAsLlama3(const Settings& settings, Frequencies& made) {
  const double low = settings.all.Positive("low_freq_factor");
  const double high = settings.all.Positive("high_freq_factor");
  for (double& radians : made.radians) {
    const double turns = radians * settings.trained_length / kTurn;
    Slow(radians, settings.all.Positive("factor"),
         low == high ? (turns < low ? 1 : 0) : (high - turns) / (high - low));
  }
}

void ScaleAsYarn(const Settings& settings, Frequencies& made) {
  const Object& all = settings.all;
  const double factor = settings.Stretch();
  const auto pairs = static_cast<double>(made.radians.size());
  const auto pair_that_turns = [&](double turns) {
    return pairs * std::log(settings.trained_length / (turns * kTurn)) / std::log(settings.base);
  };
  double first = pair_that_turns(all.Positive("beta_fast", 32));
  double last = pair_that_turns(all.Positive("beta_slow", 1));
  if (!all.Has("truncate") || all.Flag("truncate")) {
    first = std::floor(first);
    last = std::ceil(last);
  }
  first = std::max(first, 0.0);
  last = std::min(last, 2 * pairs - 1);
  for (int64_t i = 0; i < std::ssize(made.radians); ++i) {
    Slow(made.radians[i], factor, (i - first) / (first == last ? 0.001 : last - first));
  }
  const auto growth = [&](double weight) {
    return factor <= 1 ? 1 : 1 + 0.1 * weight * std::log(factor);
  };
  const double usual = all.Has("mscale") && all.Has("mscale_all_dim")
                           ? growth(all.Positive("mscale")) / growth(all.Positive("mscale_all_dim"))
                           : growth(1);
  made.magnitude = all.Positive("attention_factor", usual);
}

void ScaleAsLongRope(const Settings& settings, Frequencies& made) {
  const std::vector<double> factors = settings.all.Positives("short_factor");
  if (factors.size() != made.radians.size()) {
    lowering::Invalid("expected %zu numbers as 'short_factor', found %zu", made.radians.size(),
                      factors.size());
  }
  for (size_t i = 0; i < factors.size(); ++i) made.radians[i] /= factors[i];
  const double stretch = std::max(settings.Stretch(), 1.0);
  made.magnitude = settings.all.Positive(
      "attention_factor", std::sqrt(1 + std::log(stretch) / std::log(settings.trained_length)));
  made.position_limit = settings.trained_length;
}

Frequencies FrequenciesOf(const Settings& settings, int64_t head_size) {
  const double share = settings.all.Positive("partial_rotary_factor", 1);
  const auto size = static_cast<int64_t>(static_cast<double>(head_size) * std::min(share, 2.0));
  if (size == 0 || size > head_size || size % 2 != 0) {
    lowering::Invalid("expected an even part of a head of %" PRId64 " to rotate, found %" PRId64,
                      head_size, size);
  }
  Frequencies made;
  for (int64_t i = 0; i < size; i += 2) {
    made.radians.push_back(std::pow(settings.base, -static_cast<double>(i) / size));
  }
  const std::string& type = settings.type;
  if (type == "linear") {
    for (double& radians : made.radians) radians /= settings.all.Positive("factor");
  } else if (type == "dynamic") {
    made.position_limit = settings.length;
  } else if (type == "llama3") {
    ScaleAsLlama3(settings, made);
  } else if (type == "longrope" || type == "su" ||
             (type == "yarn" && settings.all.Has("short_factor"))) {  // Phi-3's older names.
    ScaleAsLongRope(settings, made);
  } else if (type == "yarn") {
    ScaleAsYarn(settings, made);
  } else if (type != "default") {
    lowering::Unsupported(
        "expected a rope type of default, linear, dynamic, llama3, yarn or longrope, found '%s'",
        type.c_str());
  }
  return made;
}

}  // namespace

Rotary::Rotary(const Object& config, const std::string& layer_type, int64_t head_size,
               Tensor positions) {
  lowering::Emitter& emit = positions.emit();
  const Frequencies frequencies = FrequenciesOf(Settings(config, layer_type), head_size);
  position_limit_ = frequencies.position_limit;
  if (position_limit_) {
    emit.SetSource("positions");
    std::vector<int32_t> allowed(*position_limit_);
    std::iota(allowed.begin(), allowed.end(), 0);
    positions = emit.Constant(DType::kInt32, {*position_limit_}, graph::AdoptBytes(allowed))
                    .Gather(0, positions);
  }
  emit.SetSource("rotary_emb");
  const Tensor angles = positions.Cast(DType::kFloat32).Unsqueeze({1, 2, 3}) *
                        emit.Reals({frequencies.radians.begin(), frequencies.radians.end()});
  const auto magnitude = static_cast<float>(frequencies.magnitude);
  cosines_ = lowering::Apply(Opcode::kCos, angles) * magnitude;
  sines_ =
      lowering::Apply(Opcode::kSin, angles) * emit.Reals({-magnitude, magnitude}).Unsqueeze({1});
}

// Element i of the rotated part is paired with element i + pairs.
Tensor Rotary::Apply(Tensor x) const {
  const int64_t heads = x.FixedDim(1);
  const int64_t size = x.FixedDim(2);
  const int64_t pairs = cosines_->FixedDim(3);
  const bool is_whole = 2 * pairs == size;
  const Tensor halves = (is_whole ? x : x.Slice(2, 0, 2 * pairs)).Reshape({-1, heads, 2, pairs});
  const Tensor turned =
      (halves * *cosines_ + halves.Reverse(2) * *sines_).Reshape({-1, heads, 2 * pairs});
  return is_whole ? turned : lowering::Concat(2, {turned, x.Slice(2, 2 * pairs, size)});
}

}  // namespace tiercel::huggingface
