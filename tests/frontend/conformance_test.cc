#include <gmock/gmock.h>

#include "core/base/error.h"
#include "core/check/verify/host_runner.h"
#include "tests/support/files.h"

namespace carina {
namespace {

using ::testing::IsEmpty;

std::vector<std::string> HostReasons(const Source& source, const Graph& graph) {
  std::vector<std::string> reasons;
  for (const Operation& operation : graph.operations) {
    if (const auto* host = std::get_if<Host>(&operation.op)) {
      reasons.push_back(source.Describe(0, host->source_operator).type + ": " + host->reason);
    }
  }
  return reasons;
}

// The largest difference between the integer outputs of a case's samples and those of its graph.
int64_t LargestError(const std::filesystem::path& case_dir, const Source& source, const Graph& graph, size_t samples) {
  int64_t largest = 0;
  const std::vector<test::Sample> all = test::ReadSamples(case_dir);
  EXPECT_FALSE(all.empty());
  for (const test::Sample& sample : std::span(all).first(std::min(samples, all.size()))) {
    std::vector<Tensor> inputs, variables;
    for (size_t k = 0; k < sample.inputs.size(); ++k) {
      inputs.push_back(Tensor::Borrow(graph[graph.inputs.at(k).value].type, sample.inputs[k]));
    }
    for (const Variable& variable : graph.variables)
      variables.push_back(InitialContents(source.module().entry().tensors[variable.tensor]));
    HostRunner runner(source);
    const std::vector<Tensor> outputs = Interpret(graph, inputs, variables, runner.KernelFor(0)).outputs;
    EXPECT_EQ(outputs.size(), sample.outputs.size());
    for (size_t k = 0; k < outputs.size(); ++k) {
      TensorType type = outputs[k].type();
      if (type.element == DataType::kFloat32) type.element = DataType::kInt32;
      const Tensor actual = outputs[k].As(type), expected = Tensor::Borrow(type, sample.outputs.at(k));
      for (int64_t i = 0; i < type.elements(); ++i) largest = std::max(largest, std::abs(actual[i] - expected[i]));
    }
  }
  return largest;
}

// Checks a case, and gives the reasons of its CPU operators.
std::vector<std::string> ExpectExact(const std::filesystem::path& model, size_t samples = 100) {
  const Bytes file = test::ReadBytes(model);
  const Source source(file);
  const Imported exact = source.Import(0);
  Verify(exact.graph);
  EXPECT_THAT(exact.inexact, IsEmpty());
  EXPECT_EQ(LargestError(model.parent_path(), source, exact.graph, samples), 0);
  if (const Imported loose = source.Import(0, {.allow_inexact = true}); !loose.inexact.empty()) {
    Verify(loose.graph);
    EXPECT_LE(LargestError(model.parent_path(), source, loose.graph, samples),
              model.parent_path().stem() == "dtln" ? 3 : 1);
  }
  return HostReasons(source, exact.graph);
}

TEST(Conformance, EveryTfliteOperatorCaseIsExact) {
  for (const auto& row : test::ReadTable(test::CasesDir() / "ops" / "INDEX.tsv")) {
    SCOPED_TRACE(row.at("case"));
    try {
      const auto on_cpu = ExpectExact(test::CasesDir() / "ops" / row.at("case") / "model.tflite");
      if (row.at("tier") != "host") {
        EXPECT_THAT(on_cpu, IsEmpty());
      }
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

TEST(Conformance, EveryTosaCaseIsExact) {
  for (const auto& row : test::ReadTable(test::CasesDir() / "tosa" / "INDEX.tsv")) {
    SCOPED_TRACE(row.at("case"));
    try {
      ExpectExact(test::CasesDir() / "tosa" / row.at("case") / "model.tosa");
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

TEST(Conformance, TheSmallerNetworksAreExactAndWhollyImported) {
  CARINA_REQUIRE_EXTERNAL("models");
  for (const char* name : {"anomaly_fc", "dtln", "fomo_face", "hello_world", "kws_ds_cnn", "micro_speech", "mnist_lstm",
                           "mobilenet_v1_025_uint8", "person_detect", "resnet8", "rnnoise", "ssd_slim", "vww_96"}) {
    SCOPED_TRACE(name);
    EXPECT_THAT(ExpectExact(test::ExternalDir() / "models" / name / "model.tflite", 1), IsEmpty());
  }
}

TEST(Conformance, EveryNetworkImports) {
  CARINA_REQUIRE_EXTERNAL("models");
  for (const auto& entry : std::filesystem::directory_iterator(test::ExternalDir() / "models")) {
    if (!entry.is_directory()) continue;
    SCOPED_TRACE(entry.path());
    const Bytes file = test::ReadBytes(entry.path() / "model.tflite");
    EXPECT_NO_THROW(Verify(Source(file).Import(0).graph));
  }
}

TEST(Conformance, EachBadFileIsRefusedWithItsCause) {
  for (const auto& row : test::ReadTable(test::CasesDir() / "bad" / "INDEX.tsv")) {
    const Bytes file = test::ReadBytes(test::CasesDir() / "bad" / row.at("file"));
    try {
      Source(file).Import(0);
      ADD_FAILURE() << row.at("file") << " was accepted";
    } catch (const InputError& error) {
      std::string message = error.what();
      std::ranges::transform(message, message.begin(), [](unsigned char c) { return std::tolower(c); });
      EXPECT_THAT(message, testing::ContainsRegex(row.at("message_contains"))) << row.at("file");
    }
  }
}

}  // namespace
}  // namespace carina
