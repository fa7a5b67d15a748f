// Compiles the generated ONNX models, and compares what the artifacts give with ONNX Runtime's results.

#include <gmock/gmock.h>

#include <algorithm>
#include <sstream>

#include "core/check/verify/runtime.h"
#include "tests/onnx/writer.h"
#include "tests/support/files.h"

namespace carina::test {
namespace {

using Row = std::map<std::string, std::string>;

// In steps of each output's scale, which `steps` lists.
double LargestDifference(const verify::Artifact& artifact, const Sample& sample, const std::string& steps) {
  const tflite::Subgraph& graph = artifact.model.subgraphs[0];
  const std::vector<Bytes> outputs = verify::Runtime(artifact).Invoke(sample.inputs);
  EXPECT_EQ(outputs.size(), sample.outputs.size());
  std::istringstream list(steps);
  double largest = 0;
  std::string step;
  for (size_t k = 0; std::getline(list, step, ','); ++k) {
    const tflite::Tensor& tensor = graph.tensors[graph.outputs.at(k)];
    const onnx::Type type = tensor.type == ElementType::kInt64 ? onnx::Type::kInt64 : onnx::Type::kFloat32;
    const onnx::Array ours(type, tensor.shape, outputs[k]), theirs(type, tensor.shape, sample.outputs.at(k));
    const auto difference = [&](int64_t i) { return (ours[i] - theirs[i]) / std::stod(step); };
    largest = std::max(largest, onnx::Array::Of(onnx::Type::kFloat64, tensor.shape, difference).Largest());
  }
  return largest;
}

class OnnxCases : public testing::TestWithParam<Row> {};

TEST_P(OnnxCases, AgreeWithOnnxRuntime) {
  const Row& row = GetParam();
  const Bytes model = OnnxCase(row.at("case"));
  const std::vector<Sample> samples = ReadSamples(CasesDir() / "onnx" / row.at("case"));
  ASSERT_FALSE(samples.empty());
  for (const char* accelerator : {"ethos-u55-128", "ethos-u85-256"}) {
    SCOPED_TRACE(accelerator);
    const CompileResult result = CompileSoundly(model, OnnxOptions(accelerator));
    const verify::Artifact artifact = verify::LoadArtifact(result.artifact);
    const double allowed = row.at("step") == "1" ? 0 : std::stod(row.at("spread")) + 1.01;
    for (const Sample& sample : samples) EXPECT_LE(LargestDifference(artifact, sample, row.at("step")), allowed);
    if (row.at("tier") != "host") {
      EXPECT_LE(result.report.cpu_operators.size(), result.report.inputs.size() + result.report.outputs.size());
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, OnnxCases, testing::ValuesIn(ReadTable(CasesDir() / "onnx" / "INDEX.tsv")),
                         [](const testing::TestParamInfo<Row>& each) { return each.param.at("case"); });

}  // namespace
}  // namespace carina::test
