#include "dnn/vulkan/attention/sequences.h"

#include <algorithm>

#include "dnn/vulkan/shader/indices.h"

namespace tiercel::vulkan {
namespace {

bool Appends(const Problem& problem) { return IdOf(problem.op()) == AppendPagesOp::kId; }

const TensorDesc* PagesOf(const Problem& problem) {
  if (IdOf(problem.op()) == PackedAttentionOp::kId) return nullptr;
  return &problem.input(Appends(problem) ? 0 : 1);
}

int OffsetsOf(const Problem& problem) {
  return problem.input_count() - (PagesOf(problem) != nullptr ? 3 : 1);
}

}  // namespace

const char* SequenceReader::Obstacle(const Problem& problem) {
  const auto is_empty = [](const Operand& operand) { return operand.desc.elements() == 0; };
  if (std::ranges::any_of(problem.inputs(), is_empty) || Count(problem) == 0) {
    return "empty operands";
  }
  const TensorDesc* pages = PagesOf(problem);
  return pages != nullptr && !pages->IsDense() ? "pages with gaps" : nullptr;
}

int64_t SequenceReader::Count(const Problem& problem) {
  return problem.input(OffsetsOf(problem)).shape[0] - 1;
}

SequenceReader::SequenceReader(Shader& shader)
    : shader_(shader),
      problem_(shader.problem()),
      pages_(PagesOf(problem_)),
      offsets_(OffsetsOf(problem_)),
      rows_(problem_.input(Appends(problem_) ? 1 : 0).shape[0]),
      count_(Count(problem_)) {}

int64_t SequenceReader::capacity() const {
  constexpr int64_t kMost = 1 << 30;
  return std::min(std::min(problem_.input(offsets_ + 2).shape[1], kMost) * pages_->shape[3], kMost);
}

Value SequenceReader::Read(int input, const Value& index) const {
  return shader_.Input(input).Load(index * shader_.Number(problem_.input(input).strides[0]))[0];
}

Value SequenceReader::Page(const Value& sequence, const Value& entry) const {
  const TensorDesc& table = problem_.input(offsets_ + 2);
  return shader_.Input(offsets_ + 2)
      .Load(sequence * shader_.Number(table.strides[0]) +
            entry * shader_.Number(table.strides[1]))[0];
}

// A thread for each entry of the table.
void SequenceReader::WriteCheck() const {
  const int64_t width = pages_ != nullptr ? problem_.input(offsets_ + 2).shape[1] : 1;
  const auto require = [&](const Value& value, const Value& least, const Value& most) {
    const Value holds = (value >= least) & (value <= most);
    If(!holds, [&] { ReportFault(shader_, {value}, most + 1); });
    return holds;
  };
  shader_.ForEach(count_ * width, 64 * count_ * width, [&](Value item) {
    const Value sequence = item / shader_.Number(width);
    const Value entry = item % shader_.Number(width);
    const Value first = FirstRow(sequence);
    const Value next = FirstRow(sequence + 1);
    If(Equal(sequence, 0), [&] { require(first, 0, 0); });
    const Value ordered = require(next, first, shader_.Number(rows_));
    if (pages_ == nullptr) return;
    If(ordered & (next > first), [&] {
      const Value length = Read(offsets_ + 1, sequence);
      const Value fits = require(length, next - first, shader_.Number(capacity()));
      If(fits & (entry <= (length - 1) / pages_->shape[3]),
         [&] { require(Page(sequence, entry), 0, shader_.Number(pages_->shape[0]) - 1); });
    });
  });
}

Value SequenceReader::Bisect(int64_t count, FunctionRef<Value(Value)> is_reached) const {
  const Variable low(shader_, 0);
  const Variable high(shader_, shader_.Number(count) - 1);
  While(
      shader_, [&] { return low < high; },
      [&] {
        const Value middle = (low + high + 1) >> 1;
        const Value reached = is_reached(middle);
        low.Set(Select(reached, middle, low));
        high.Set(Select(reached, high, middle - 1));
      });
  return low;
}

SequenceReader::Row SequenceReader::Locate(const Value& row) const {
  return RowIn(Bisect(count_, [&](Value sequence) { return FirstRow(sequence) <= row; }), row);
}

SequenceReader::Row SequenceReader::LocateBlock(const Value& block, int size) const {
  if (size == 1) {
    Row row = Locate(block);
    row.end = block + 1;
    return row;
  }
  // A spare block for each sequence leaves room for its last rows, with no sum over the others.
  const auto first_block = [&](const Value& sequence) {
    return FirstRow(sequence) / size + sequence;
  };
  const Value found = Bisect(count_ + 1, [&](Value each) { return first_block(each) <= block; });
  const Value count = shader_.Number(count_);
  Row row = RowIn(Min(found, count - 1), FirstRow(found) + (block - first_block(found)) * size);
  row.end = Select(found < count, row.end, shader_.Number(rows_));
  return row;
}

SequenceReader::Row SequenceReader::RowIn(const Value& sequence, const Value& row) const {
  const Value first = FirstRow(sequence);
  const Value next = FirstRow(sequence + 1);
  const Value length = pages_ != nullptr ? Read(offsets_ + 1, sequence) : next - first;
  Value is_token = (first >= 0) & (first <= row) & (row < next) & (next <= shader_.Number(rows_));
  if (pages_ != nullptr) {
    is_token = is_token & (length >= next - first) & (length <= shader_.Number(capacity()));
  }
  return {is_token, sequence, first, length - next + row, length, row, next};
}

SequenceReader::Slot SequenceReader::SlotOf(const Value& sequence, const Value& token,
                                            const Value& head) const {
  const int64_t slots = pages_->shape[3];
  const int64_t size = pages_->shape[4];
  const Value page = Page(sequence, token / slots);
  const Value exists = Below(page, shader_.Number(pages_->shape[0]));
  const Value start = (Select(exists, page, 0) * pages_->shape[1] + head) * (2 * slots * size);
  const Value slot = token % slots;
  return {exists, start + slot, start + (slot + slots) * size};
}

}  // namespace tiercel::vulkan
