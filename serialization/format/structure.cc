#include "serialization/format/structure.h"

#include <algorithm>
#include <cinttypes>

#include "dnn/core/groups.h"
#include "dnn/core/shape_inference.h"
#include "dnn/core/vector.h"

namespace tiercel::format {
namespace {

constexpr StatusCode kInvalid = StatusCode::kInvalidModel;

Status RequireCount(const char* what, size_t expected, size_t found) {
  if (expected == found) return {};
  return Error(kInvalid, "expected %zu %s, found %zu", expected, what, found);
}

Status VerifyPort(const ValueInfo& port) {
  bool valid = port.containers.size() == HandleDepth(port.type) && !IsHandle(port.key_type);
  for (int i = 0; i + 1 < port.containers.size(); ++i)
    valid &= port.containers[i] != ValueKind::kMap;
  if (const ConstantInfo* value = port.default_value) {
    valid &= value->type == port.type && (!port.ranked || value->shape.size() == port.shape.size());
  }
  return valid ? Status()
               : Error(kInvalid, "the description of '%s' contradicts itself", port.name);
}

class StructureVerifier {
 public:
  StructureVerifier(const Program& program, Allocator& scratch)
      : program_(program), depths_(scratch), uses_(scratch) {}

  Status Verify() {
    if (program_.regions.empty()) return Error(kInvalid, "the model has no graph");
    TIERCEL_TRY(depths_.Resize(program_.regions.size()));
    depths_[0] = 1;
    for (size_t i = 0; i < program_.regions.size(); ++i) {
      if (depths_[i] == 0) return Error(kInvalid, "region %zu belongs to no step", i);
      TIERCEL_TRY(VerifyRegion(program_.regions[i], depths_[i]));
    }
    if (program_.strings.empty() || program_.strings[0][0] != '\0')
      return Error(kInvalid, "expected the first string to be empty");
    for (const ValueInfo& input : program_.main().parameters) TIERCEL_TRY(VerifyPort(input));
    for (const ValueInfo& output : program_.main().result_infos) TIERCEL_TRY(VerifyPort(output));
    for (const EqualDims& equal : program_.equal_dims) {
      if (!IsInputDim(equal.input, equal.axis) ||
          !IsInputDim(equal.other_input, equal.other_axis)) {
        return Error(kInvalid, "a constraint names a dimension that the inputs do not have");
      }
    }
    return {};
  }

 private:
  bool IsInputDim(uint32_t input, uint32_t axis) const {
    const std::span<const ValueInfo> inputs = program_.main().parameters;
    return input < inputs.size() && inputs[input].containers.empty() &&
           axis < static_cast<uint32_t>(inputs[input].shape.size());
  }

  Status VerifyRegion(const Region& region, int depth) {
    // Output counts come first: they bound the number of values, and so the table below.
    for (const Step& step : region.steps) {
      TIERCEL_TRY(VerifyCounts(step, depth).In("node '%s' (%s)", step.name, NameOf(step.op)));
    }
    uses_.clear();
    TIERCEL_TRY(uses_.Resize(region.value_count));
    for (const Step& step : region.steps) {
      TIERCEL_TRY(CountUses(step.inputs, step.first_output).In("node '%s'", step.name));
    }
    TIERCEL_TRY(CountUses(region.results, region.value_count).In("a result"));
    TIERCEL_TRY(
        RequireCount("described results", region.results.size(), region.result_infos.size()));
    for (size_t i = 0; i < region.steps.size(); ++i) {
      if (OperandsOf(region.steps[i].op).in_place && !OwnsItsInput(region, region.steps[i])) {
        return Error(kInvalid, "node '%s' changes a tensor that is not an input for it alone",
                     region.steps[i].name);
      }
      if (region.steps[i].group_size != 0 && !IsChain(region.steps.subspan(i))) {
        return Error(kInvalid, "the group at node '%s' is not a chain", region.steps[i].name);
      }
    }
    return {};
  }

  // See Operands::in_place.
  bool OwnsItsInput(const Region& region, const Step& step) const {
    const uint32_t value = step.inputs[0];
    return &region == &program_.main() && value < region.parameters.size() && uses_[value] == 1 &&
           region.parameters[value].default_value == nullptr &&
           region.parameters[value].containers.empty();
  }

  Status CountUses(std::span<const uint32_t> values, uint32_t defined) {
    for (const uint32_t value : values) {
      if (value >= defined) {
        return Error(kInvalid, "uses value %" PRIu32 " before it is defined", value);
      }
      ++uses_[value];
    }
    return {};
  }

  Status VerifyCounts(const Step& step, int depth) {
    const Operands operands = OperandsOf(step.op);
    const size_t inputs = step.inputs.size();
    if (inputs < static_cast<size_t>(operands.min) || inputs > static_cast<size_t>(operands.max)) {
      return Error(kInvalid, "expected %d to %d inputs, found %zu", operands.min, operands.max,
                   inputs);
    }
    if (std::holds_alternative<IfOp>(step.op)) {
      return ClaimRegions(step, 2, depth, inputs - 1, step.output_count);
    }
    if (const auto* loop = std::get_if<LoopOp>(&step.op)) {
      const auto carried = static_cast<size_t>(loop->carried);
      if (carried > inputs - 2 || carried > step.output_count) {
        return Error(kInvalid, "%d carried values are more than it has", loop->carried);
      }
      return ClaimRegions(step, 1, depth, inputs, size_t{step.output_count} + 1);
    }
    if (const auto* custom = std::get_if<CustomOp>(&step.op)) {
      TIERCEL_TRY(VerifyCustom(*custom, step));
    } else if (step.output_count == 0 ||
               step.output_count > uint32_t{InferredOutputs::capacity()}) {
      return Error(kInvalid, "it cannot have %" PRIu32 " outputs", step.output_count);
    }
    return RequireCount("regions", 0, step.regions.size());
  }

  Status VerifyCustom(const CustomOp& custom, const Step& step) const {
    const auto is_string = [&](uint64_t number) { return number < program_.strings.size(); };
    const auto is_type = [](uint64_t number) {
      return number < kHandleTypeStep && IsValid(static_cast<DType>(number));
    };
    if (!is_string(custom.name) || !std::ranges::all_of(custom.attribute_names, is_string) ||
        !std::ranges::all_of(custom.output_types, is_type) ||
        custom.attribute_names.size() > step.inputs.size()) {
      return Error(kInvalid, "its names, attributes or types are out of range");
    }
    TIERCEL_TRY(RequireCount("output ranks", step.output_count, custom.output_ranks.size()));
    return RequireCount("output types", step.output_count, custom.output_types.size());
  }

  Status ClaimRegions(const Step& step, size_t count, int depth, size_t parameters,
                      size_t results) {
    TIERCEL_TRY(RequireCount("regions", count, step.regions.size()));
    if (depth >= kMaxRegionDepth) {
      return Error(StatusCode::kUnsupported, "If and Loop are nested more than %d deep",
                   kMaxRegionDepth);
    }
    for (const uint32_t index : step.regions) {
      // Earlier regions have all been claimed, so this rules out cycles too.
      if (index >= depths_.size() || depths_[index] != 0) {
        return Error(kInvalid, "region %" PRIu32 " is missing or already in use", index);
      }
      depths_[index] = depth + 1;
      const Region& region = program_.regions[index];
      TIERCEL_TRY(RequireCount("parameters in its region", parameters, region.parameters.size()));
      TIERCEL_TRY(RequireCount("results from its region", results, region.results.size()));
    }
    return {};
  }

  bool IsChain(std::span<const Step> steps) const {
    const size_t size = steps[0].group_size;
    if (size > steps.size() || size > kMaxGroupSize) return false;
    for (size_t i = 1; i < size; ++i) {
      const Step& previous = steps[i - 1];
      const bool open = i == 1 && IsOpen(steps[0].group_kind);
      if (steps[i].group_size != 0 || steps[i].inputs.empty() || previous.output_count != 1 ||
          steps[i].inputs[0] != previous.first_output ||
          (!open && uses_[previous.first_output] != 1)) {
        return false;
      }
    }
    return true;
  }

  const Program& program_;
  Vector<int> depths_;  // 0 until a step claims the region.
  Vector<uint32_t> uses_;
};

}  // namespace

Status VerifyStructure(const Program& program, Allocator& scratch) {
  return StructureVerifier(program, scratch).Verify();
}

}  // namespace tiercel::format
