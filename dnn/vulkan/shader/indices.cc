#include "dnn/vulkan/shader/indices.h"

namespace tiercel::vulkan {
namespace {

Value SignOf(const Value& word) { return Select(word < 0, -1, 0); }

}  // namespace

void ReportFault(Shader& shader, const Pack& index, const Value& size) {
  const Tensor record = shader.Faults();
  If(Equal(record.Exchange(0, 1), 0), [&] {
    record.Put(1, {shader.Step()}, 1);
    record.Put(2, {size}, 1);
    record.Put(4, {index[0]}, 1);
    record.Put(5, {index.size() == 1 ? SignOf(index[0]) : index[1]}, 1);
  });
}

CheckedIndex ReadIndex(Shader& shader, const Tensor& indices, const Value& offset, int64_t size) {
  const Pack index = indices.Fetch(offset, 1);
  const Value sign = SignOf(index[0]);
  const Value count = shader.Number(size);
  const Value position = index[0] + (sign & count);
  Value fits = Below(position, count);
  if (index.size() == 2) fits = fits & Equal(index[1], sign);
  If(!fits, [&] { ReportFault(shader, index, count); });
  return {position, fits};
}

}  // namespace tiercel::vulkan
