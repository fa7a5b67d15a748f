#include "tests/onnx/writer.h"

#include <gtest/gtest.h>

#include "client/library/model_file.h"
#include "core/base/overloaded.h"
#include "core/check/verify/verifier.h"
#include "core/config/config.h"
#include "tests/support/files.h"

namespace carina::test {

using onnx::Type;

OnnxWriter::OnnxWriter(int opset) {
  model_.set_ir_version(10);
  model_.add_opset_import()->set_version(opset);
}

std::string OnnxWriter::Input(const std::string& name, const Shape& shape, Type type) {
  onnx::wire::ValueInfoProto& input = *model_.mutable_graph()->add_input();
  input.set_name(name);
  auto& tensor = *input.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(type));
  for (const int64_t size : shape) {
    auto& dimension = *tensor.mutable_shape()->add_dim();
    size < 0 ? dimension.set_dim_param(fmt::format("open{}", tensor.shape().dim_size()))
             : dimension.set_dim_value(size);
  }
  return name;
}

std::string OnnxWriter::Constant(Type type, const Shape& shape, const std::vector<double>& values) {
  onnx::wire::TensorProto& tensor = *model_.mutable_graph()->add_initializer();
  tensor.set_name(fmt::format("k{}", model_.graph().initializer_size()));
  tensor.set_data_type(static_cast<int>(type));
  tensor.mutable_dims()->Assign(shape.begin(), shape.end());
  const onnx::Array array = onnx::Array::Of(type, shape, [&](int64_t i) { return values[i % values.size()]; });
  tensor.set_raw_data(std::string(TextOf(array.bytes())));
  return tensor.name();
}

std::string OnnxWriter::Add(const std::string& type, const std::vector<std::string>& inputs,
                            const Attributes& attributes) {
  using Stored = onnx::wire::AttributeProto;
  const int number = model_.graph().node_size();
  onnx::wire::NodeProto& node = *model_.mutable_graph()->add_node();
  node.set_op_type(type);
  node.set_name(fmt::format("n{}", number));
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  node.add_output(fmt::format("t{}", number));
  for (const auto& [name, value] : attributes) {
    Stored& stored = *node.add_attribute();
    stored.set_name(name);
    stored.set_type(std::array{Stored::INT, Stored::INTS, Stored::STRING}[value.index()]);
    std::visit(Overloaded{[&](int64_t one) { stored.set_i(one); },
                          [&](const Shape& list) { stored.mutable_ints()->Assign(list.begin(), list.end()); },
                          [&](const std::string& text) { stored.set_s(text); }},
               value);
  }
  return node.output(0);
}

std::string OnnxWriter::Convert(const std::string& type, const std::string& input, double scale, double zero_point,
                                Type integers) {
  return Add(type, {input, Constant(Type::kFloat32, {}, {scale}), Constant(integers, {}, {zero_point})});
}

std::string OnnxWriter::OnGrid(const std::string& input, double scale, double zero_point, Type integers) {
  return Convert("DequantizeLinear", Convert("QuantizeLinear", input, scale, zero_point, integers), scale, zero_point,
                 integers);
}

std::string OnnxWriter::Conv(const std::string& input, int64_t inputs, int64_t outputs) {
  const std::string stored =
      Constant(Type::kInt8, {outputs, inputs, 3, 3}, {90, -127, 3, 55, -61, 17, -8, 101, -44, 0, -29});
  return Add("Conv", {input, Convert("DequantizeLinear", stored, 0.002)}, {{"pads", Shape{1, 1, 1, 1}}});
}

Bytes OnnxWriter::Finish(const std::vector<std::string>& outputs) {
  model_.mutable_graph()->clear_output();
  for (const std::string& name : outputs) model_.mutable_graph()->add_output()->set_name(name);
  return FileOf(model_);
}

Bytes FileOf(const onnx::wire::ModelProto& model) {
  const std::string text = model.SerializeAsString();
  return {text.begin(), text.end()};
}

Bytes OnnxCase(const std::string& name) {
  const client::ModelFile file(CasesDir() / "onnx" / name / "model.onnx");
  return {file.bytes().begin(), file.bytes().end()};
}

CompileOptions OnnxOptions(const std::string& accelerator) {
  return {.target = ResolveTarget({.accelerator = accelerator}).target};
}

CompileResult CompileOnnx(const Bytes& model, const CompileOptions& options) {
  Executor executor;
  return Compile(model, options, executor);
}

CompileResult CompileSoundly(const Bytes& model, const CompileOptions& options) {
  CompileResult result = CompileOnnx(model, options);
  EXPECT_EQ(result.message, "");
  const verify::Artifact artifact = verify::LoadArtifact(result.artifact);
  verify::CheckArtifact(artifact);
  const Source source = verify::OpenAsCompiled(model, artifact, {});
  EXPECT_EQ(verify::FindMismatch(source, artifact, verify::RunSourceOnSeededInputs(source, 1, 1),
                                 {options.input_layout, options.output_layout}),
            std::nullopt);
  return result;
}

}  // namespace carina::test
