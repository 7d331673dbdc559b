#include "dnn/cuda/kernels/program.h"

#include <algorithm>

namespace tiercel::cuda::kernels {

bool IsServed(DType type, const CudaDevice& device) {
  return type == DType::kFloat32 || type == DType::kFloat16 ||
         (type == DType::kBFloat16 && device.Supports(Precision::kBf16));
}

bool AreServed(const Problem& problem) {
  const auto served = [&](const Operand& operand) {
    return IsServed(operand.desc.type, problem.device<CudaDevice>());
  };
  return std::ranges::all_of(problem.inputs(), served) &&
         std::ranges::all_of(problem.outputs(), served);
}

const char* DeviceName(DType type) {
  if (type == DType::kFloat32) return "float";
  return type == DType::kFloat16 ? "Half" : "BFloat";
}

const char* ActivationName(const StandardEpilogue& epilogue) {
  switch (epilogue.activation) {
    case Activation::kNone:
      break;
    case Activation::kClamp:
      return epilogue.low == 0 ? "ClampFromZero" : "Clamp";
    case Activation::kGelu:
      return "Gelu";
    case Activation::kGeluTanh:
      return "GeluTanh";
    case Activation::kSilu:
      return "Silu";
    case Activation::kHardSwish:
      return "HardSwish";
    case Activation::kSigmoid:
      return "Sigmoid";
    case Activation::kTanh:
      return "Tanh";
  }
  return "Identity";
}

int ResidualPlace(const StandardEpilogue& epilogue) {
  if (epilogue.residual < 0) return 0;
  return epilogue.residual_after_activation ? 2 : 1;
}

bool HasAlignedRows(const Operand& operand, int64_t bytes) {
  const TensorDesc& desc = operand.desc;
  const auto width = static_cast<int64_t>(SizeOf(desc.type));
  int64_t bits = static_cast<int64_t>(operand.alignment);
  for (int axis = 0; axis + 1 < desc.rank(); ++axis) {
    if (desc.shape[axis] > 1) bits |= desc.strides[axis] * width;
  }
  return bits % bytes == 0 && (desc.shape.back() == 1 || desc.strides.back() == 1);
}

int64_t RequireRows(Problem& problem, DType type, int64_t width, int64_t bytes, int input) {
  Operand flat = problem.inputs()[input];
  if (const auto rows = Reshaped(flat.desc, {flat.desc.elements() / width, width})) {
    flat.desc = *rows;
    if (rows->type == type && HasAlignedRows(flat, bytes)) return rows->strides[0];
  }
  problem.RequireInput(input, type);
  return width;
}

std::optional<PlaneWindow> AsPlane(const WindowGeometry& geometry) {
  if (geometry.input.size() > 2) return std::nullopt;
  const WindowGeometry g = WithSpatialRank(geometry, 2);
  for (int i = 0; i < 2; ++i) {
    const auto [least, most] =
        std::minmax({g.input[i], g.output[i], g.pads_begin[i], g.pads_end[i]});
    if (least < 0 || most > kMaxSize || g.kernel[i] < 1) return std::nullopt;
    if (std::max({g.kernel[i], g.strides[i], g.dilations[i]}) > 1 << 10) return std::nullopt;
  }
  const auto narrow = [](int64_t size) { return static_cast<int>(size); };
  const auto taps = [&](int i) {
    return Taps{narrow(g.kernel[i]), narrow(g.strides[i]), narrow(g.dilations[i])};
  };
  const auto extent = [&](int i) {
    return Extent{narrow(g.input[i]), narrow(g.output[i]), narrow(g.pads_begin[i]),
                  narrow(g.pads_end[i])};
  };
  return PlaneWindow{taps(0), taps(1), extent(0), extent(1)};
}

Program::Program(const char* parameters) {
  Include(parameters);
  Include("activations.cuh");
  source_.Append({"namespace tiercel::cuda::kernels {\n"});
}

void Program::Include(const char* file) {
  source_.Append({"#include \"dnn/cuda/kernels/device/", file, "\"\n"});
}

void Program::Type(const char* name, const char* type) {
  source_.Append({"using ", name, " = ", type, ";\n"});
}

void Program::Constant(const char* name, int64_t value) {
  source_.Append({"constexpr int ", name, " = ", Decimal(value), ";\n"});
}

void Program::Constant(const char* type, const char* name, std::initializer_list<int> members) {
  source_.Add("constexpr %s %s{", type, name);
  for (const int& member : members) source_.Add(&member == members.begin() ? "%d" : ", %d", member);
  source_.Add("};\n");
}

void Program::Constant(const char* name, const Taps& taps) {
  Constant("Taps", name, {taps.count, taps.stride, taps.dilation});
}

Result<const Function*> Program::Compile(CudaDevice& device, const char* file, const char* kernel) {
  source_.Append({"}\n"});
  Include(file);
  return device.functions().Compile(source_, kernel);
}

Bindings FirstInputs(int count) {
  Bindings bindings;
  for (int i = 0; i < count; ++i) bindings.push_back({i});
  return bindings;
}

Addresses Resolve(const Bindings& bindings, const RunArgs& args) {
  Addresses addresses = {{}, args.outputs[0], args.outputs.back()};
  for (int i = 0; i < bindings.size(); ++i) {
    const Binding& binding = bindings[i];
    addresses.inputs[i] = binding.index >= 0 ? args.inputs[binding.index] : binding.address;
  }
  return addresses;
}

Result<const void*> PackElements(Problem& problem, int input, const Packing& packing, DType type,
                                 int64_t count, FunctionRef<int64_t(int64_t)> source) {
  return problem.Pack(
      input, packing, count * SizeOf(type), [&](const tiercel::Constant& constant, void* packed) {
        for (int64_t i = 0; i < count; ++i) {
          const int64_t from = source(i);
          StoreScalar(packed, type, i,
                      from < 0 ? Scalar() : LoadScalar(constant.data, constant.type, from));
        }
        return Status();
      });
}

}  // namespace tiercel::cuda::kernels
