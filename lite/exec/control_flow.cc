// The Executor's If and Loop.

#include <algorithm>

#include "lite/exec/executor.h"

namespace tiercel::lite {
namespace {

constexpr size_t kFirstCarried = 2;  // Among a Loop's inputs, and its region's parameters.
// Less is not worth a wait for the device.
constexpr size_t kMinGarbageBytes = 256 << 10;

}  // namespace

// One execution of a Loop. The slots of its outputs hold the carried values and the scans so far,
// and those of the region's first two parameters hold the counter and the condition.
class Executor::LoopRun {
 public:
  LoopRun(Executor& executor, uint32_t region, const format::Step& step)
      : executor_(executor),
        region_(region),
        step_(step),
        body_(step.regions[0]),
        carried_(std::get_if<LoopOp>(&step.op)->carried),
        store_age_(executor.store_.age()),
        collect_at_(2 * executor.store_.bytes() + kMinGarbageBytes) {}

  Status Run() {
    TIERCEL_ASSIGN(const int64_t limit,
                   executor_.ReadScalar(Input(0), DType::kInt64, "trip count"));
    TIERCEL_ASSIGN(int64_t goes_on, executor_.ReadScalar(Input(1), DType::kBool, "condition"));
    for (size_t i = kFirstCarried; i < step_.inputs.size(); ++i) {
      // The body's results must have memory of their own, so it is not told of States.
      executor_.parameter(body_, i) = {Input(i).desc, Input(i).data};
    }
    for (size_t i = 0; i < carried_; ++i)
      Output(i).tensor = executor_.parameter(body_, kFirstCarried + i);
    for (size_t i = carried_; i < step_.output_count; ++i) TIERCEL_TRY(StartScan(i));
    const bool is_true = true;
    TIERCEL_TRY(SetScalar(1, DType::kBool, &is_true));
    for (iteration_ = 0; goes_on != 0 && iteration_ < limit; ++iteration_) {
      TIERCEL_TRY(SetScalar(0, DType::kInt64, &iteration_));
      TIERCEL_TRY(executor_.RunRegion(
          body_, [&](size_t index, const TensorDesc& desc) { return PlaceResult(index, desc); },
          [](size_t, const TensorRef&) {
            return Error(StatusCode::kInternal, "a State reached a Loop");
          }));
      TIERCEL_TRY(Advance());
      TIERCEL_TRY(CollectGarbage());
      TIERCEL_ASSIGN(goes_on, executor_.ReadScalar(condition_, DType::kBool, "next condition"));
    }
    return {};
  }

 private:
  const TensorRef& Input(size_t i) { return executor_.SlotOf(region_, step_.inputs[i]).tensor; }
  Slot& Output(size_t i) { return executor_.SlotOf(region_, step_.first_output + i); }
  Slot& Parameter(uint32_t i) { return executor_.SlotOf(body_, i); }

  Status SetScalar(uint32_t parameter, DType type, const void* value) {
    TIERCEL_ASSIGN(void* data, executor_.Fill(Parameter(parameter), TensorDesc::Dense(type, {})));
    return executor_.stream_.Copy(data, value, SizeOf(type), CopyDirection::kToDevice);
  }

  Status StartScan(size_t output) {
    const format::ValueInfo& info =
        executor_.model_.program().regions[body_].result_infos[1 + output];
    Dims shape = {0};
    for (const int64_t size : info.shape) {
      if (!shape.full()) shape.push_back(std::max<int64_t>(size, 0));
    }
    if (!IsValidShape(shape)) return Error(StatusCode::kInvalidModel, "a scan value is too large");
    return executor_.Fill(Output(output), TensorDesc::Dense(info.type, shape)).status();
  }

  // Results go to spare buffers, since the iteration is still reading the carried values. Until
  // Advance, an output's slot describes one result.
  Result<void*> PlaceResult(size_t index, const TensorDesc& desc) {
    Slot& slot = index == 0 ? Parameter(1) : Output(index - 1);
    TIERCEL_TRY(executor_.transfers_.Reserve(slot.spare, desc.dense_bytes()));
    if (index == 0) {
      condition_ = {desc, slot.spare.data()};
    } else if (index <= carried_) {
      slot.tensor.desc = desc;
    } else {
      TIERCEL_TRY(ExtendScan(slot, desc));
    }
    return static_cast<void*>(slot.spare.data());
  }

  Status ExtendScan(Slot& slot, const TensorDesc& item) const {
    Dims shape = {iteration_};
    if (item.shape.full())
      return Error(StatusCode::kUnsupported, "a scan's rank is over the limit");
    for (const int64_t size : item.shape) shape.push_back(size);
    if (iteration_ != 0 &&
        (shape != slot.tensor.desc.shape || item.type != slot.tensor.desc.type)) {
      return Error(StatusCode::kInvalidArgument,
                   "expected a scan value to keep its shape and type, found %s after %s",
                   DimsText(item.shape).c_str(),
                   DimsText(std::span(slot.tensor.desc.shape).subspan(1)).c_str());
    }
    ++shape[0];
    slot.tensor.desc = TensorDesc::Dense(item.type, shape);
    return {};
  }

  Status Advance() {
    for (size_t i = 0; i < carried_; ++i) {
      Slot& slot = Output(i);
      std::swap(slot.memory, slot.spare);
      slot.tensor.data = slot.memory.data();
      executor_.parameter(body_, kFirstCarried + i) = slot.tensor;
    }
    for (size_t i = carried_; i < step_.output_count; ++i) TIERCEL_TRY(AppendToScan(Output(i)));
    return {};
  }

  // Between iterations, only the outputs can refer to the strings and items that the Loop made.
  // Waiting until the store has doubled keeps the cost in proportion to that of making them.
  Status CollectGarbage() {
    RunStore& store = executor_.store_;
    if (store.bytes() < collect_at_) return {};
    const auto root = [&](size_t i) -> const TensorRef& { return Output(i).tensor; };
    TIERCEL_TRY(store.Collect(store_age_, step_.output_count, root));
    collect_at_ = 2 * store.bytes() + kMinGarbageBytes;
    for (size_t i = 0; i < step_.output_count; ++i) {
      if (IsOpaque(root(i).desc.type)) collect_at_ += root(i).desc.dense_bytes();
    }
    return {};
  }

  Status AppendToScan(Slot& slot) {
    Stream& stream = executor_.stream_;
    const size_t bytes = slot.tensor.desc.dense_bytes();
    const size_t item_bytes = bytes / (iteration_ + 1);
    const size_t kept = bytes - item_bytes;
    if (bytes > slot.memory.size()) {
      Buffer larger;
      TIERCEL_TRY(executor_.transfers_.Reserve(larger, 2 * bytes));
      TIERCEL_TRY(
          stream.Copy(larger.data(), slot.memory.data(), kept, CopyDirection::kWithinDevice));
      TIERCEL_TRY(stream.Synchronize());
      slot.memory = std::move(larger);
    }
    slot.tensor.data = slot.memory.data();
    return stream.Copy(slot.memory.data() + kept, slot.spare.data(), item_bytes,
                       CopyDirection::kWithinDevice);
  }

  Executor& executor_;
  uint32_t region_;
  const format::Step& step_;
  uint32_t body_;
  size_t carried_;
  RunStore::Age store_age_;
  size_t collect_at_;
  int64_t iteration_ = 0;
  TensorRef condition_;
};

Status Executor::RunLoop(uint32_t region, const format::Step& step) {
  // A body's shapes may cycle, which suits the cache better than one revised plan.
  const bool growing = std::exchange(growing_, false);
  Status status = LoopRun(*this, region, step).Run();
  growing_ = growing;
  return status;
}

Status Executor::RunIf(uint32_t region, const format::Step& step) {
  TIERCEL_ASSIGN(const int64_t condition,
                 ReadScalar(SlotOf(region, step.inputs[0]).tensor, DType::kBool, "condition"));
  const uint32_t branch = step.regions[condition != 0 ? 0 : 1];
  for (size_t i = 1; i < step.inputs.size(); ++i) {
    parameter(branch, i - 1) = SlotOf(region, step.inputs[i]).tensor;
  }
  const auto slot = [&](size_t index) -> Slot& {
    return SlotOf(region, step.first_output + index);
  };
  return RunRegion(
      branch, [&](size_t index, const TensorDesc& desc) { return Fill(slot(index), desc); },
      [&](size_t index, const TensorRef& result) { return Refer(slot(index), result); });
}

}  // namespace tiercel::lite
