#include <climits>
#include <cstring>
#include <functional>
#include <string_view>

#include "google/protobuf/io/zero_copy_stream_impl.h"
#include "serialization/lowering/failure.h"
#include "serialization/lowering/foreign_files.h"
#include "serialization/lowering/limits.h"
#include "serialization/onnx/node_order.h"
#include "serialization/onnx/parse_tensor.h"
#include "serialization/onnx/source.h"

namespace tiercel::onnx {
namespace {

using ::onnx::AttributeProto;

std::string Domain(const std::string& name) { return name == "ai.onnx" ? "" : name; }

template <class Field>
auto ToVector(const Field& field) {
  return std::vector<typename Field::value_type>(field.begin(), field.end());
}

// What a file that holds no model seems to be, from its start and its size.
std::string Identify(std::span<const std::byte> start, size_t bytes) {
  const std::string_view text(reinterpret_cast<const char*>(start.data()), start.size());
  const std::string size = " (" + std::to_string(bytes) + " bytes)";
  if (const char* known = IdentifyForeignFile(text)) return known + size;
  if (!text.starts_with('\x08')) return "a file of another kind" + size;
  if (bytes > INT_MAX) return "one over 2 GiB: save its weights as external data" + size;
  return "one that is cut short, damaged or nested too deep" + size;
}

// Exporters write these where they mean "any size", so two of them need not be equal.
bool IsPlaceholder(const std::string& name) {
  return name == "?" || name == "None" || name == "-1" || name == "*" || name == "dynamic";
}

SourcePort ParsePort(const std::string& name, const ::onnx::TypeProto& declared) {
  SourcePort port;
  port.name = name;
  const ::onnx::TypeProto* type = &declared;
  while (type->has_sequence_type() || type->has_optional_type() || type->has_map_type()) {
    if (type->has_map_type()) {
      port.containers.push_back(ValueKind::kMap);
      port.onnx_key_type = type->map_type().key_type();
      type = &type->map_type().value_type();
    } else if (type->has_sequence_type()) {
      port.containers.push_back(ValueKind::kSequence);
      type = &type->sequence_type().elem_type();
    } else {
      port.containers.push_back(ValueKind::kOptional);
      type = &type->optional_type().elem_type();
    }
  }
  // Sparse tensors are dense ones here, as sparse initializers become.
  const bool sparse = type->has_sparse_tensor_type();
  port.onnx_type =
      sparse ? type->sparse_tensor_type().elem_type() : type->tensor_type().elem_type();
  if (!type->tensor_type().has_shape()) return port;
  port.dims.emplace();
  for (const auto& dim : type->tensor_type().shape().dim()) {
    port.dims->push_back({dim.has_dim_value() ? dim.dim_value() : -1,
                          IsPlaceholder(dim.dim_param()) ? "" : dim.dim_param()});
  }
  return port;
}

template <class Field>
Opsets ParseOpsets(const Field& imports) {
  Opsets opsets;
  for (const auto& opset : imports) {
    int64_t& version = opsets[Domain(opset.domain())];
    version = std::max(version, opset.version());
  }
  return opsets;
}

class Parser {
 public:
  explicit Parser(ExternalFiles& external) : external_(external) {}

  // `unreadable`, unless null, takes what is unsupported, so that it hides no other blocker.
  SourceGraph ParseGraph(::onnx::GraphProto& proto, std::vector<Unreadable>* unreadable = nullptr) {
    const auto attempt = [&](const std::vector<std::string>& defines, const auto& parse) {
      try {
        parse();
      } catch (const Failure& failure) {
        if (unreadable == nullptr || failure.code != StatusCode::kUnsupported) throw;
        unreadable->push_back({defines, failure});
      }
    };
    SourceGraph graph;
    for (const auto& input : proto.input())
      graph.inputs.push_back(ParsePort(input.name(), input.type()));
    for (const auto& output : proto.output())
      graph.outputs.push_back(ParsePort(output.name(), output.type()));
    for (const auto& note : proto.value_info())
      graph.notes.push_back(ParsePort(note.name(), note.type()));
    for (auto& node : *proto.mutable_node())
      attempt(ToVector(node.output()), [&] { graph.nodes.push_back(ParseNode(node)); });
    const auto add = [&](const std::string& name, auto& tensor) {
      attempt({name}, [&] {
        graph.initializers.emplace_back(
            name, Within("initializer '" + name + "'", [&] { return Read(tensor); }));
      });
    };
    for (auto& tensor : *proto.mutable_initializer()) add(tensor.name(), tensor);
    for (auto& tensor : *proto.mutable_sparse_initializer()) add(tensor.values().name(), tensor);
    return graph;
  }

  SourceFunction ParseFunction(::onnx::FunctionProto& proto) {
    SourceFunction function;
    for (const std::string& name : proto.input()) function.body.inputs.emplace_back().name = name;
    for (const std::string& name : proto.output()) function.body.outputs.emplace_back().name = name;
    for (auto& node : *proto.mutable_node()) function.body.nodes.push_back(ParseNode(node));
    SortNodes(function.body);
    function.opsets = ParseOpsets(proto.opset_import());
    for (auto& attribute : *proto.mutable_attribute_proto()) {
      function.defaults[attribute.name()] = ParseAttribute(attribute);
    }
    return function;
  }

 private:
  SourceTensor Read(::onnx::TensorProto& proto) { return ParseTensor(proto, external_); }
  SourceTensor Read(::onnx::SparseTensorProto& proto) {
    return ParseTensor(proto, external_, sparse_elements_left_);
  }

  SourceNode ParseNode(::onnx::NodeProto& proto) {
    SourceNode node = {proto.name(),
                       Domain(proto.domain()),
                       proto.op_type(),
                       proto.overload(),
                       ToVector(proto.input()),
                       ToVector(proto.output()),
                       {}};
    for (auto& attribute : *proto.mutable_attribute()) {
      node.attributes[attribute.name()] =
          Within(Describe(node) + " (" + node.op_type + "): attribute '" + attribute.name() + "'",
                 [&] { return ParseAttribute(attribute); });
    }
    return node;
  }

  // clang-format off
  Attribute ParseAttribute(AttributeProto& proto) {
    if (!proto.ref_attr_name().empty()) return AttributeReference{proto.ref_attr_name()};
    switch (proto.type()) {
      case AttributeProto::INT: return proto.i();
      case AttributeProto::FLOAT: return proto.f();
      case AttributeProto::STRING: return proto.s();
      case AttributeProto::INTS: return ToVector(proto.ints());
      case AttributeProto::FLOATS: return ToVector(proto.floats());
      case AttributeProto::STRINGS: return ToVector(proto.strings());
      case AttributeProto::TENSOR: return Read(*proto.mutable_t());
      case AttributeProto::SPARSE_TENSOR: return Read(*proto.mutable_sparse_tensor());
      case AttributeProto::GRAPH: return std::make_shared<SourceGraph>(ParseGraph(*proto.mutable_g()));
      case AttributeProto::TYPE_PROTO: return ParsePort("", proto.tp());
      default: return {};
    }
  }
  // clang-format on

  ExternalFiles& external_;
  int64_t sparse_elements_left_ = kFreeSparseElements;
};

// Of a file of `size` bytes that begins with `start`, and that `decode` reads.
SourceModel ParseModel(std::span<const std::byte> start, size_t size,
                       const std::function<bool(::onnx::ModelProto&)>& decode,
                       ExternalFiles& external) {
  ::onnx::ModelProto proto;
  // The opsets come last, so they also tell of a file that was cut between two fields.
  if (size > INT_MAX || !decode(proto) || !proto.has_graph() || proto.opset_import().empty())
    Invalid("expected an ONNX model, found %s", Identify(start, size).c_str());
  Parser parser(external);
  SourceModel model;
  model.graph = parser.ParseGraph(*proto.mutable_graph(), &model.unreadable);
  SortNodes(model.graph);
  model.opsets = ParseOpsets(proto.opset_import());
  model.ir_version = proto.ir_version();
  for (const auto& entry : proto.metadata_props()) {
    // Callers read a key as a C string, and one that began with a zero would mark an attachment.
    model.metadata.emplace_back(entry.key().substr(0, entry.key().find('\0')), entry.value());
  }
  for (auto& function : *proto.mutable_functions()) {
    model.functions[{Domain(function.domain()), function.name(), function.overload()}] =
        parser.ParseFunction(function);
  }
  return model;
}

}  // namespace

const std::string& SourceName(const SourceNode& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

std::string Describe(const SourceNode& node) {
  if (!node.name.empty() || node.outputs.empty()) return "node '" + node.name + "'";
  return "the node with output '" + node.outputs[0] + "'";
}

std::string QualifiedType(const SourceNode& node) {
  return node.domain.empty() ? node.op_type : node.domain + "." + node.op_type;
}

Opsets OpsetsInside(const SourceFunction& function, const SourceModel& model) {
  Opsets opsets = function.opsets;
  opsets.insert(model.opsets.begin(), model.opsets.end());
  return opsets;
}

SourceModel Parse(std::span<const std::byte> file, ExternalFiles& external) {
  const auto decode = [&](::onnx::ModelProto& proto) {
    return proto.ParseFromArray(file.data(), static_cast<int>(file.size()));
  };
  return ParseModel(file, file.size(), decode, external);
}

SourceModel Parse(const InputFile& file, ExternalFiles& external) {
  // As a stream, so that the weights are not held twice.
  const auto decode = [&](::onnx::ModelProto& proto) {
    constexpr int kBlockBytes = 256 << 10;
    google::protobuf::io::FileInputStream stream(file.descriptor(), kBlockBytes);
    const bool decoded = proto.ParseFromZeroCopyStream(&stream);
    if (stream.GetErrno() == 0) return decoded;
    Throw(Error(StatusCode::kIo, "cannot read the file: %s", std::strerror(stream.GetErrno())));
  };
  const size_t shown = std::min<size_t>(file.size(), kIdentifyingBytes);
  return ParseModel({Unwrap(file.Read(0, shown)).get(), shown}, file.size(), decode, external);
}

}  // namespace tiercel::onnx
