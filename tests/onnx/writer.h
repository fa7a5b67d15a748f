#pragma once

// Makes small ONNX models, and reads the generated ones.

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "core/compile.h"
#include "core/formats/onnx/array.h"
#include "core/formats/onnx/wire.h"

namespace carina::test {

// Tensors are names.
class OnnxWriter {
 public:
  using Attributes = std::map<std::string, std::variant<int64_t, std::vector<int64_t>, std::string>>;

  explicit OnnxWriter(int opset = 20);

  onnx::wire::ModelProto& model() { return model_; }

  // A size of -1 is open.
  std::string Input(const std::string& name, const Shape& shape, onnx::Type type = onnx::Type::kFloat32);
  std::string Constant(onnx::Type type, const Shape& shape, const std::vector<double>& values);
  // The node is named "n" and its number, and its output "t" and that number.
  std::string Add(const std::string& type, const std::vector<std::string>& inputs, const Attributes& attributes = {});
  // A QuantizeLinear or a DequantizeLinear.
  std::string Convert(const std::string& type, const std::string& input, double scale, double zero_point = 0,
                      onnx::Type integers = onnx::Type::kInt8);
  // One after the other.
  std::string OnGrid(const std::string& input, double scale = 0.05, double zero_point = 0,
                     onnx::Type integers = onnx::Type::kInt8);
  // A padded 3x3 convolution, whose result is not quantised yet.
  std::string Conv(const std::string& input, int64_t inputs, int64_t outputs);

  Bytes Finish(const std::vector<std::string>& outputs);

 private:
  onnx::wire::ModelProto model_;
};

Bytes FileOf(const onnx::wire::ModelProto& model);

// A case of tests/cases/onnx, with its external data inside.
Bytes OnnxCase(const std::string& name);

CompileOptions OnnxOptions(const std::string& accelerator = "ethos-u55-128");
CompileResult CompileOnnx(const Bytes& model, const CompileOptions& options = OnnxOptions());

// Compiles a model, which must succeed, keep the hardware's rules and equal the interpreter.
CompileResult CompileSoundly(const Bytes& model, const CompileOptions& options = OnnxOptions());

}  // namespace carina::test
