#include <algorithm>

#include "dnn/vulkan/shader/shader.h"

// Elements in buffers. All are read as 32-bit words, so no type needs a feature of the device.

namespace tiercel::vulkan {
namespace {

using enum Type;

int BytesOf(DType type, int count) { return static_cast<int>(SizeOf(type)) * count; }

}  // namespace

Type HeldAs(DType type) {
  if (IsFloat(type)) return kFloat;
  return type == DType::kBool ? kBool : SizeOf(type) == 8 ? kLong : kInt;
}

int LongestRun(const TensorDesc& desc, size_t alignment, int most) {
  int run = std::min(most, 16 / BytesOf(desc.type, 1));
  while (run > 1 && !gpu::HasPacks(desc, alignment, run)) run /= 2;
  return run;
}

Value RoundTo(DType type, const Value& x) {
  const int dropped = type == DType::kFloat16 ? 13 : 16;
  const Value bits = BitCast(x, kInt);
  Value rounded =
      (bits + ((1 << (dropped - 1)) - 1) + Field(bits, dropped, 1, false)) & -(1 << dropped);
  if (type == DType::kFloat16) {
    // Adding a half rounds to the steps of subnormal numbers. Some drivers pack towards zero, and
    // would not overflow.
    const Value size = Abs(x);
    const Value small = BitCast(size + 0.5 - 0.5, kInt);
    const Value ends = Select(size < 1.0, small, 0x7f800000) | (bits & INT32_MIN);
    rounded = Select((size < 0x1p-14) | (size >= 65520.0), ends, rounded);
  }
  return BitCast(Select(IsNan(x), 0x7fc00000, rounded), kFloat);
}

Pack Decode(DType type, const Pack& words, int count) {
  Module& module = *words[0].module();
  const int bits = 8 * BytesOf(type, 1);
  Pack values;
  Pack halves;
  for (int i = 0; i < count; ++i) {
    const Value& word = words[i * bits / 32];
    if (bits == 64) {
      values.push_back(
          {module, kLong,
           module.Emit(spv::OpBitcast, module.TypeOf(kLong), {Join(module, {&word, 2})})});
    } else if (type == DType::kFloat16) {
      if (i % 2 == 0) {
        halves = Split(module,
                       module.Emit(spv::OpExtInst, module.TypeOf(kFloat, 2),
                                   {module.library(), GLSLstd450UnpackHalf2x16, word.id(module)}),
                       kFloat, 2);
      }
      values.push_back(halves[i % 2]);
    } else {
      const Value field = Field(word, i * bits % 32, bits, IsSignedInteger(type));
      values.push_back(IsFloat(type)          ? BitCast(field << (32 - bits), kFloat)
                       : type == DType::kBool ? !Equal(field, 0)
                                              : field);
    }
  }
  return values;
}

Pack Encode(Module& module, DType type, const Pack& values) {
  const int bits = 8 * BytesOf(type, 1);
  Pack words(CeilDiv(values.size() * bits, 32), 0);
  const auto at = [&](int i) { return values[i].In(module, HeldAs(type)); };
  for (int i = 0; i < values.size(); ++i) {
    Value& word = words[i * bits / 32];
    if (bits == 64) {
      const Id pair = module.Emit(spv::OpBitcast, module.TypeOf(kInt, 2), {at(i).id(module)});
      std::ranges::copy(Split(module, pair, kInt, 2), &word);
    } else if (type == DType::kFloat16) {
      const Value pair[] = {RoundTo(type, at(i)), ++i < values.size() ? RoundTo(type, at(i)) : 0.0};
      word = {module, kInt,
              module.Emit(spv::OpExtInst, module.TypeOf(kInt),
                          {module.library(), GLSLstd450PackHalf2x16, Join(module, pair)})};
    } else {
      const Value field = type == DType::kBFloat16 ? BitCast(RoundTo(type, at(i)), kInt) >> 16
                          : type == DType::kBool   ? Select(at(i), 1, 0)
                                                   : Field(BitCast(at(i), kInt), 0, bits, false);
      word = word | field << (i * bits % 32);
    }
  }
  return words;
}

Pack Tensor::Fetch(const Value& offset, int count) const {
  const int size = BytesOf(type_, 1);
  const int bytes = size * count;
  if (binding_ < 0) return Pack(CeilDiv(bytes, 4), Value(0).In(*shader_, kInt));
  const int unit = std::clamp(bytes, 4, 16);
  const Value element = shader_->Pushed(Shader::kFirstOffset + binding_) + offset;
  const Value first = element / (unit / size);
  Pack words;
  for (int i = 0; i * unit < bytes; ++i) {
    const Id loaded = shader_->Emit(spv::OpLoad, shader_->UnitType(unit),
                                    {shader_->Pointer(binding_, unit, first + i)});
    for (const Value& word : Split(*shader_, loaded, kInt, unit / 4)) words.push_back(word);
  }
  if (bytes < 4) words[0] = words[0] >> element % (4 / size) * (8 * size);
  return words;
}

void Tensor::Put(const Value& offset, const Pack& words, int count) const {
  Shader& shader = *shader_;
  const int size = BytesOf(type_, 1);
  const int bytes = size * count;
  const int unit = std::min(bytes, 16);
  const Value element = shader.Pushed(Shader::kFirstOffset + binding_) + offset;
  if (bytes >= 4) {
    for (int i = 0; i * unit < bytes; ++i) {
      const Id joined = Join(shader, {&words[i * unit / 4], static_cast<size_t>(unit / 4)});
      shader.Do(spv::OpStore,
                {shader.Pointer(binding_, unit, element / (unit / size) + i), joined});
    }
  } else if (bytes == 2 ? shader.limits().storage16 : shader.limits().storage8) {
    const Id narrow = shader.Emit(spv::OpUConvert, shader.UnitType(bytes), {words[0].id(shader)});
    shader.Do(spv::OpStore, {shader.Pointer(binding_, bytes, element / count), narrow});
  } else {
    // Other threads write the rest of the word.
    const Id pointer = shader.Pointer(binding_, 4, element / (4 / size));
    const Value shift = element % (4 / size) * (8 * size);
    const int mask = (1 << 8 * bytes) - 1;
    const Id scope =
        shader.Constant(shader.Requires(spv::CapabilityVulkanMemoryModel) ? spv::ScopeQueueFamily
                                                                          : spv::ScopeDevice);
    const auto change = [&](spv::Op op, const Value& operand) {
      shader.Emit(op, shader.TypeOf(kInt),
                  {pointer, scope, shader.Constant(0), operand.id(shader)});
    };
    change(spv::OpAtomicAnd, !(mask << shift));
    change(spv::OpAtomicOr, (words[0] & mask) << shift);
  }
}

void Tensor::Store(const Value& offset, const Pack& values) const {
  Put(offset, Encode(*shader_, type_, values), values.size());
}

void Tensor::CopyFrom(const Value& offset, const Tensor& source, const Value& from,
                      int count) const {
  source.type_ == type_ ? Put(offset, source.Fetch(from, count), count)
                        : Store(offset, source.Load(from, count));
}

Value Tensor::Exchange(const Value& offset, const Value& word) const {
  Shader& shader = *shader_;
  const Id pointer =
      shader.Pointer(binding_, 4, shader.Pushed(Shader::kFirstOffset + binding_) + offset);
  return {shader, kInt,
          shader.Emit(
              spv::OpAtomicExchange, shader.TypeOf(kInt),
              {pointer, shader.Constant(spv::ScopeDevice), shader.Constant(0), word.id(shader)})};
}

}  // namespace tiercel::vulkan
