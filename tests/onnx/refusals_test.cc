// ONNX files that cannot be compiled, and files that are damaged.

#include <gmock/gmock.h>

#include <functional>
#include <random>

#include "core/base/error.h"
#include "core/frontend/source.h"
#include "tests/onnx/writer.h"
#include "tests/support/files.h"

namespace carina::test {
namespace {

using onnx::Type;
using testing::AllOf;
using testing::HasSubstr;

std::string RefusalOf(const Bytes& model, const CompileOptions& options = OnnxOptions()) {
  const CompileResult result = CompileOnnx(model, options);
  EXPECT_EQ(result.status, CompileStatus::kBadInput) << result.message;
  return result.message;
}

// Of a model whose quantised input goes through what `body` adds, from node 2 on.
std::string RefusalOf(const std::function<std::string(OnnxWriter&, const std::string&)>& body,
                      const Shape& shape = {1, 2, 4, 4}, int opset = 20) {
  OnnxWriter w(opset);
  const std::string result = body(w, w.OnGrid(w.Input("x", shape)));
  return RefusalOf(w.Finish({result}));
}

std::string Unchanged(OnnxWriter&, const std::string& x) { return x; }

TEST(OnnxRefusals, SayHowToQuantise) {
  const auto refusal = [](const char* name) { return RefusalOf(ReadBytes(CasesDir() / "onnx" / "bad" / name)); };
  EXPECT_THAT(refusal("never_quantised.onnx"), AllOf(HasSubstr("is not quantised"), HasSubstr("quantize_static(")));
  EXPECT_THAT(refusal("dynamic_quantisation.onnx"),
              AllOf(HasSubstr("quantised dynamically"), HasSubstr("quantize_static(")));
  EXPECT_THAT(refusal("truncated.onnx"), HasSubstr("truncated or damaged"));
  OnnxWriter weights_only;
  EXPECT_THAT(RefusalOf(weights_only.Finish({weights_only.Conv(weights_only.Input("image", {1, 2, 4, 4}), 2, 2)})),
              AllOf(HasSubstr("is not quantised"), HasSubstr("{\"image\": array}")));
}

TEST(OnnxRefusals, NameTheNodeTheReasonAndARemedy) {
  EXPECT_THAT(RefusalOf([](OnnxWriter& w, const std::string& x) { return w.Add("LSTM", {x}); }),
              AllOf(HasSubstr("node 2 LSTM 'n2' cannot be compiled"), HasSubstr("no form"), HasSubstr("--outputs")));
  // Of two tensors it is no table, and TFLite Micro lacks the error function.
  EXPECT_THAT(RefusalOf([](OnnxWriter& w, const std::string& x) { return w.Add("Erf", {w.Conv(x, 2, 2)}); }),
              AllOf(HasSubstr("node 4 Erf 'n4'"), HasSubstr("floating point"), HasSubstr("no kernel"),
                    HasSubstr("op_types_to_quantize")));
  const auto pool = [](OnnxWriter& w, const std::string& x) {
    return w.Add("MaxPool", {x}, {{"kernel_shape", Shape{2, 2, 2}}});
  };
  EXPECT_THAT(RefusalOf(pool, {1, 2, 4, 4, 4}), AllOf(HasSubstr("its window has 3 axes"), HasSubstr("2-D")));
  EXPECT_THAT(RefusalOf([](OnnxWriter& w, const std::string& x) { return w.Conv(x, 3, 2); }),
              HasSubstr("node 3 Conv 'n3': its weights [2,3,3,3] do not suit its input [1,2,4,4]"));
  EXPECT_THAT(RefusalOf([](OnnxWriter& w, const std::string& x) { return w.OnGrid(x, 0); }),
              HasSubstr("node 2 QuantizeLinear 'n2': its scale is 0"));
  EXPECT_THAT(RefusalOf([](OnnxWriter& w, const std::string&) { return w.Add("Relu", {"nowhere"}); }),
              HasSubstr("reads 'nowhere'"));
}

TEST(OnnxRefusals, CoverOpenSizesAndOpsets) {
  EXPECT_THAT(RefusalOf(Unchanged, {-1, 2, -1, 4}), AllOf(HasSubstr("input 'x'"), HasSubstr("axis 2, 'open3', is open"),
                                                          HasSubstr("make_dynamic_shape_fixed")));
  EXPECT_THAT(RefusalOf(Unchanged, {1}, 12), HasSubstr("opset 12"));
  EXPECT_THAT(RefusalOf(Unchanged, {1}, 24), HasSubstr("opset 24"));
}

TEST(OnnxRefusals, CoverWhatTheCpuWouldComputeWrongly) {
  CompileOptions options = OnnxOptions();
  options.cpu_operator_types = {"CONV_2D"};
  EXPECT_THAT(RefusalOf(OnnxCase("onnx_int16_zero_points"), options), HasSubstr("int16 data that has a zero point"));
}

TEST(OnnxRefusals, KeepToTheLimits) {
  EXPECT_THAT(RefusalOf(Unchanged, {1, 1 << 15, 1 << 15}), HasSubstr("smaller than 2 GiB"));
  EXPECT_THAT(RefusalOf(Unchanged, Shape(17, 1)), HasSubstr("rank 17"));
  const auto large_constant = [](OnnxWriter& w, const std::string& x) {
    return w.Add("Add", {x, w.Add("ConstantOfShape", {w.Constant(Type::kInt64, {2}, {1 << 14, 1 << 14})})});
  };
  EXPECT_THAT(RefusalOf(large_constant, {1}), HasSubstr("unfold into too much data"));
  CompileOptions options = OnnxOptions();
  options.max_operators = 5;
  EXPECT_THAT(RefusalOf(OnnxCase("onnx_gemm"), options), HasSubstr("the limit is 5"));
}

TEST(OnnxRefusals, CoverDataInAnotherFile) {
  EXPECT_THAT(RefusalOf(ReadBytes(CasesDir() / "onnx" / "onnx_external_data" / "model.onnx")),
              HasSubstr("its data is in another file"));
}

// Changes one thing that only the translation checks.
void DamageOnce(onnx::wire::GraphProto& graph, const std::vector<SupportedOperator>& operators, std::mt19937& random) {
  const auto below = [&](size_t count) { return static_cast<int>(random() % count); };
  constexpr int64_t kAwkward[] = {0, 1, -1, 2, 3, 4, 5, -2, 7, 64, 65536, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
  const int64_t number = kAwkward[below(std::size(kAwkward))];
  onnx::wire::NodeProto& node = *graph.mutable_node(below(graph.node_size()));
  onnx::wire::TensorProto& tensor = *graph.mutable_initializer(below(graph.initializer_size()));
  const int kind = below(9);
  if (kind == 0) node.set_op_type(std::string(operators[below(operators.size())].type));
  if (kind == 1 && node.input_size() > 0) node.mutable_input()->RemoveLast();
  if (kind == 2 && node.input_size() > 0) node.mutable_input()->SwapElements(0, below(node.input_size()));
  if (kind == 3 && node.input_size() > 0) node.set_input(below(node.input_size()), tensor.name());
  if (kind == 4 && node.attribute_size() > 0) {
    onnx::wire::AttributeProto& attribute = *node.mutable_attribute(below(node.attribute_size()));
    attribute.ints_size() > 0 ? attribute.set_ints(below(attribute.ints_size()), number) : attribute.set_i(number);
  }
  if (kind == 5 && tensor.raw_data().size() >= 8) std::memcpy(tensor.mutable_raw_data()->data(), &number, 8);
  if (kind == 6 && tensor.dims_size() > 0) tensor.mutable_dims()->SwapElements(0, below(tensor.dims_size()));
  if (kind == 7) tensor.add_dims(1);
  auto& sizes = *graph.mutable_input(0)->mutable_type()->mutable_tensor_type()->mutable_shape();
  if (kind == 8) sizes.mutable_dim(below(sizes.dim_size()))->set_dim_value(number);
}

TEST(DamagedFiles, OfEveryOnnxCaseGiveASoundGraphOrAnInputError) {
  const char* rounds = std::getenv("CARINA_DAMAGE_ROUNDS");
  const std::vector<SupportedOperator> operators = InputFormats().back().operators();
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
  int refusals = 0;
  for (const auto& row : ReadTable(CasesDir() / "onnx" / "INDEX.tsv")) {
    const onnx::wire::ModelProto whole = onnx::Parse(OnnxCase(row.at("case")));
    for (int attempt = 0; attempt < 30 * (rounds == nullptr ? 1 : std::stoi(rounds)); ++attempt) {
      onnx::wire::ModelProto model = whole;
      for (int count = 0; count <= attempt % 3; ++count) DamageOnce(*model.mutable_graph(), operators, random);
      const Bytes file = FileOf(model);
      try {
        Verify(Source(file).Import(0).graph);
      } catch (const InputError&) {
        ++refusals;
      } catch (const std::exception& error) {
        ADD_FAILURE() << row.at("case") << ", attempt " << attempt << ": " << error.what();
      }
    }
  }
  EXPECT_GT(refusals, 1000);
}

}  // namespace
}  // namespace carina::test
