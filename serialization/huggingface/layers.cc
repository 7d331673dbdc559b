#include "serialization/huggingface/layers.h"

#include <algorithm>
#include <new>
#include <span>

namespace tiercel::huggingface {
namespace {

using lowering::Unsupported;

// Transposing this many rows at once writes whole cache lines.
constexpr int64_t kBandRows = 16;

struct Floats {
  explicit Floats(int64_t count) : bytes(graph::AllocateBytes(count * sizeof(float))) {
    if (bytes == nullptr) throw std::bad_alloc();
  }
  float* data() const { return reinterpret_cast<float*>(bytes.get()); }

  std::shared_ptr<std::byte> bytes;
};

}  // namespace

Layers::Layers(graph::Graph& graph, Checkpoint& checkpoint)
    : builder_(graph), emit_(builder_, std::ssize(checkpoint.entries())), checkpoint_(checkpoint) {
  graph.has_widened_weights = true;
}

std::string Layers::FindPrefix(std::initializer_list<const char*> prefixes,
                               const std::string& tensor) const {
  for (const char* prefix : prefixes) {
    if (Has(prefix + tensor)) return prefix;
  }
  lowering::Invalid("the weights lack the tensor '%s%s'", *prefixes.begin(), tensor.c_str());
}

void Layers::RequireAllUsed(const std::string& prefix) const {
  for (const auto& [name, entry] : checkpoint_.entries()) {
    // Older checkpoints hold frequencies, which transformers computes anew as well.
    if (entry.was_read || !name.starts_with(prefix) || name.ends_with("inv_freq")) continue;
    Unsupported("the tensor '%s' has no place in the model that config.json describes",
                name.c_str());
  }
}

bool Layers::AreAlike(const std::string& module, const std::string& other, int64_t rows,
                      int64_t columns) {
  for (const std::string& name : {module, other}) {
    checkpoint_.Require(name + ".weight", {rows, columns});
    if (Has(name + ".bias")) return false;
  }
  for (int64_t first = 0; first < rows; first += kBandRows) {
    std::vector<float> own(std::min(kBandRows, rows - first) * columns);
    std::vector<float> others(own.size());
    checkpoint_.Read(module + ".weight", first, own);
    checkpoint_.Read(other + ".weight", first, others);
    if (own != others) return false;
  }
  return true;
}

Tensor Layers::Indices(const std::string& name, std::initializer_list<const char*> dims) {
  std::vector<graph::DeclaredDim> declared;
  for (const char* dim : dims) declared.push_back({.name = dim});
  return emit_.Wrap(graph().AddInput(name, DType::kInt32, declared));
}

std::vector<float> Layers::Vector(const std::string& tensor, int64_t size) {
  checkpoint_.Require(tensor, {size});
  std::vector<float> values(size);
  checkpoint_.Read(tensor, 0, values);
  return values;
}

Tensor Layers::Table(const std::string& module, int64_t rows, int64_t columns, int64_t first_row) {
  emit_.SetSource(module);
  checkpoint_.Require(module + ".weight", {rows, columns});
  const int64_t count = (rows - first_row) * columns;
  const Floats table(count);
  checkpoint_.Read(module + ".weight", first_row, std::span(table.data(), count));
  return emit_.Constant(DType::kFloat32, {rows - first_row, columns}, table.bytes);
}

Tensor Layers::Matrices(const std::vector<Projections>& experts, int64_t inputs) {
  int64_t outputs = 0;
  for (const Projections& parts : experts) {
    outputs = 0;
    for (const Projection& part : parts) {
      checkpoint_.Require(part.module + ".weight", {part.outputs, inputs});
      outputs += part.outputs;
    }
  }
  const Floats matrices(std::ssize(experts) * inputs * outputs);
  std::vector<float> band(kBandRows * inputs);
  for (int64_t expert = 0; expert < std::ssize(experts); ++expert) {
    float* column = matrices.data() + expert * inputs * outputs;
    for (const Projection& part : experts[expert]) {
      for (int64_t first = 0; first < part.outputs; first += kBandRows) {
        const int64_t rows = std::min(kBandRows, part.outputs - first);
        checkpoint_.Read(part.module + ".weight", first, std::span(band).first(rows * inputs));
        for (int64_t k = 0; k < inputs; ++k) {
          for (int64_t n = 0; n < rows; ++n) column[k * outputs + n] = band[n * inputs + k];
        }
        column += rows;
      }
    }
  }
  return emit_.Constant(DType::kFloat32, {std::ssize(experts), inputs, outputs}, matrices.bytes);
}

Tensor Layers::Matrix(const Projections& parts, int64_t inputs) {
  graph::Value* stack = Matrices({parts}, inputs).value();
  const Tensor matrix =
      emit_.Constant(DType::kFloat32, {inputs, stack->shape()[2].offset()}, stack->bytes());
  graph::Graph::ReleaseIfUnused(stack);
  return matrix;
}

Tensor Layers::Linear(Tensor x, const Projections& parts) {
  emit_.SetSource(parts[0].module);
  const Tensor y = MatMul(x, Matrix(parts, x.FixedDim(-1)));
  std::vector<float> biases;
  bool is_biased = false;
  for (const Projection& part : parts) {
    if (&part != &parts[0]) y.value()->producer()->sources.push_back(graph().KeepName(part.module));
    const std::string name = part.module + ".bias";
    is_biased |= Has(name);
    const auto bias = Has(name) ? Vector(name, part.outputs) : std::vector<float>(part.outputs);
    biases.insert(biases.end(), bias.begin(), bias.end());
  }
  return is_biased ? y + emit_.Reals(biases) : y;
}

Tensor Layers::LayerNorm(Tensor x, const std::string& module, double epsilon) {
  emit_.SetSource(module);
  const bool is_old = Has(module + ".gamma");
  const auto vector = [&](const char* name) {
    return emit_.Reals(Vector(module + name, x.FixedDim(-1)));
  };
  return emit_.Add(NormOp{x.rank() - 1, static_cast<float>(epsilon)},
                   {x, vector(is_old ? ".gamma" : ".weight"), vector(is_old ? ".beta" : ".bias")});
}

Tensor Activate(Tensor x, const Object& config, const char* key) {
  const std::string name = config.Text(key);
  if (name == "silu" || name == "swish") return Apply(Opcode::kSilu, x);
  if (name == "gelu") return Apply(Opcode::kGelu, x);
  if (name == "gelu_pytorch_tanh" || name == "gelu_new" || name == "gelu_fast")
    return Apply(Opcode::kGeluTanh, x);
  if (name == "relu") return Max(x, 0);
  Unsupported("expected '%s' to be silu, relu or a form of gelu, found '%s'", key, name.c_str());
}

std::string HeadOf(const Object& config) {
  if (!config.Has("architectures")) return "";
  const std::vector<std::string> names = config.Texts("architectures");
  const size_t start = names.empty() ? std::string::npos : names[0].rfind("For");
  return start != std::string::npos ? names[0].substr(start) : "";
}

}  // namespace tiercel::huggingface
