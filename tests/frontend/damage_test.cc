// Whatever is done to a file, importing it gives a sound graph or an InputError.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <random>

#include "core/base/error.h"
#include "core/formats/tflite/example.h"
#include "core/formats/tflite/file.h"
#include "core/frontend/source.h"
#include "tests/support/files.h"

namespace carina::test {
namespace {

// CARINA_DAMAGE_ROUNDS multiplies the attempts, for a long run under the sanitizers.
int Attempts(int usual) {
  const char* rounds = std::getenv("CARINA_DAMAGE_ROUNDS");
  return usual * (rounds == nullptr ? 1 : std::stoi(rounds));
}

class Vandal {
 public:
  size_t Below(size_t count) { return random_() % count; }

  int64_t AwkwardNumber() {
    constexpr int64_t kNumbers[] = {0, 1, -1, 2, 3, 4, 5, -2, 7, 64, 255, 65536, INT32_MAX, INT32_MIN};
    return kNumbers[Below(std::size(kNumbers))];
  }

  Bytes DamageBytes(Bytes file) {
    for (size_t count = 1 + Below(2); count > 0; --count) {
      const size_t at = Below(file.size() / 4) * 4;
      const auto old = Load<uint32_t>(&file[at]);
      Store(&file[at],
            Below(2) == 0 ? static_cast<uint32_t>(AwkwardNumber()) : old ^ (1U << Below(Below(2) == 0 ? 4 : 32)));
    }
    return file;
  }

  // Random bytes seldom pass the reader, so this changes what only the importers check.
  Bytes DamageModel(tflite::Model model) {
    tflite::Subgraph& graph = model.subgraphs[0];
    if (graph.operators.empty()) return tflite::Write(model);
    tflite::Operator& op = graph.operators[Below(graph.operators.size())];
    std::vector<int>& operands = Below(3) == 0 ? op.outputs : op.inputs;
    const int chosen = operands.empty() ? 0 : operands[Below(operands.size())];
    tflite::Tensor& tensor = graph.tensors[std::max(chosen, 0)];
    Bytes data(tensor.data.begin(), tensor.data.end());
    const size_t kind = Below(10);
    if (kind == 0) op.type = types_[Below(162)];
    if (kind == 1 && !tensor.shape.empty()) tensor.shape[Below(tensor.shape.size())] = AwkwardNumber();
    if (kind == 2) tensor.shape.resize(Below(6), 1);
    if (kind == 3) tensor.type = static_cast<tflite::ElementType>(Below(18));
    if (kind == 4) tensor.quantization = {{std::ldexp(1.0F, static_cast<int>(Below(250)) - 125)}, {AwkwardNumber()}};
    if (kind == 5) tensor.quantization = {};
    if (kind == 6) operands.resize(Below(operands.size() + 2), Below(2) == 0 ? chosen : tflite::kOmitted);
    if (kind == 7 && data.size() >= 4) Store(&data[Below(data.size() / 4) * 4], static_cast<int32_t>(AwkwardNumber()));
    if (kind == 8) std::ranges::shuffle(operands, random_);
    for (auto& [name, value] : op.options.fields) {
      if (kind == 9 && value.index() == 0 && Below(3) == 0) value = AwkwardNumber();
    }
    tensor.data = data;
    return tflite::Write(model);
  }

 private:
  std::mt19937 random_{1};  // NOLINT(cert-msc51-cpp)
  std::vector<std::string> types_ = tflite::OperatorTypes();
};

// Whether the file was refused.
bool ImportOrRefuse(const Bytes& file, bool allow_inexact) {
  try {
    const Source source(file);
    for (int k = 0; k < source.subgraph_count(); ++k) Verify(source.Import(k, {.allow_inexact = allow_inexact}).graph);
  } catch (const InputError&) {
    return true;
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  return false;
}

int Refusals(Vandal& vandal, const Bytes& file, int attempts) {
  const std::optional<tflite::Model> model = tflite::IsTflite(file) ? std::optional(tflite::Read(file)) : std::nullopt;
  int refusals = 0;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    SCOPED_TRACE(attempt);
    const Bytes damaged = model && attempt % 4 != 0 ? vandal.DamageModel(*model) : vandal.DamageBytes(file);
    refusals += ImportOrRefuse(damaged, attempt % 3 == 0) ? 1 : 0;
  }
  return refusals;
}

TEST(DamagedFiles, OfTheExampleNetwork) {
  Vandal vandal;
  EXPECT_GT(Refusals(vandal, ExampleNetwork(), Attempts(400)), 75);
}

TEST(DamagedFiles, OfEveryConformanceCase) {
  Vandal vandal;
  int refusals = 0;
  for (const auto& [set, name] :
       {std::pair{"ops", "model.tflite"}, {"keras", "model.tflite"}, {"tosa", "model.tosa"}}) {
    for (const auto& row : ReadTable(CasesDir() / set / "INDEX.tsv")) {
      SCOPED_TRACE(row.at("case"));
      const Bytes file = ReadBytes(CasesDir() / set / row.at("case") / name);
      if (file.size() < 20'000) refusals += Refusals(vandal, file, Attempts(16));
    }
  }
  EXPECT_GT(refusals, 1000);
}

}  // namespace
}  // namespace carina::test
