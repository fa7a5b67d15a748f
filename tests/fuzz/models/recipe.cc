#include "tests/fuzz/models/recipe.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/formats/tflite/file.h"
#include "tests/fuzz/models/network.h"

namespace carina::fuzz {
namespace {

// Half of the models consist mostly of layers, as networks do; the others mix everything.
const Step& DrawStep(Network& n, bool favours_layers) {
  std::vector<const Step*> tickets;
  for (const std::span<const Step> steps :
       {LayerSteps(), ArithmeticSteps(), MovementSteps(), OutputUnitSteps(), ShuffleSteps(), LargeWindowSteps(),
        IdleLaneSteps(), RareSteps(), DetourSteps(), StateSteps()}) {
    const int factor = favours_layers && steps.data() == LayerSteps().data() ? 4 : 1;
    for (const Step& step : steps) tickets.insert(tickets.end(), step.weight * factor, &step);
  }
  return *tickets[n.Between(0, std::ssize(tickets) - 1)];
}

// Every result that nothing reads, and now and then one that something does.
std::vector<int> DrawOutputs(Network& n) {
  std::set<int> read;
  for (const tflite::Operator& op : n.subgraph().operators) read.insert(op.inputs.begin(), op.inputs.end());
  std::vector<int> outputs;
  for (const tflite::Operator& op : n.subgraph().operators) {
    for (const int output : op.outputs) {
      if (n.TypeOf(output) == ElementType::kResource) continue;
      if (!read.contains(output) || n.OneIn(16)) outputs.push_back(output);
    }
  }
  return outputs.empty() ? std::vector{n.results.back()} : outputs;
}

// As a converter stores a model whose batch size is open: the first size of some results is only a placeholder.
void OpenFirstAxes(Network& n) {
  for (const tflite::Operator& op : n.subgraph().operators) {
    for (const int output : op.outputs) {
      tflite::Tensor& result = n[output];
      if (result.rank() == 0 || op.type == "READ_VARIABLE" || n.OneIn(3)) continue;
      result.shape_signature = result.shape;
      result.shape_signature[0] = -1;
      result.shape[0] = 1;
    }
  }
}

std::string DescribeTensors(const tflite::Subgraph& graph, const std::vector<int>& indices) {
  std::string text;
  for (const int index : indices) {
    if (index == tflite::kOmitted) continue;
    const tflite::Tensor& tensor = graph.tensors[index];
    text += fmt::format(" {}{}:{}{}", tensor.is_constant() ? "c" : "t", index, NameOf(tensor.type),
                        ShapeText(tensor.shape));
    if (tensor.type != ElementType::kInt32 || tensor.is_quantized() || tensor.data.size() > 40) continue;
    for (size_t at = 0; at < tensor.data.size(); at += 4)
      text += fmt::format("{}{}", at == 0 ? '=' : ',', Load<int32_t>(&tensor.data[at]));
  }
  return text;
}

}  // namespace

Recipe DrawRecipe(uint32_t seed) {
  Network n(seed, 0);
  n.Reseed(seed);
  const int64_t side = n.Pick({6, 12, 12, 20, 20, 48});
  Recipe recipe{seed, {n.OneIn(12) ? n.Between(2, 3) : 1, n.Between(1, side), n.Between(1, side), n.Depth()}};
  if (n.OneIn(30)) {
    recipe.input_shape = {1, 1, 1, n.Between(1, 4)};
    recipe.input_shape[n.Between(1, 3)] = n.OneIn(4) ? n.Between(65'000, 70'000) : n.Between(200, 3000);
  }
  while (Product(recipe.input_shape) > 70'000 && recipe.input_shape[3] > 1) recipe.input_shape[3] /= 2;
  for (int64_t left = n.Between(1, n.Pick({3, 8, 16})); left > 0; --left) {
    recipe.steps.push_back(static_cast<uint32_t>(n.Between(0, INT32_MAX)));
  }
  return recipe;
}

Bytes MakeModel(const Recipe& recipe) {
  using enum ElementType;
  Network n(recipe.seed, std::max<int64_t>(20'000, 2 * Product(recipe.input_shape)));
  n.Reseed(~recipe.seed);
  const bool favours_layers = n.OneIn(2);
  n.results = {n.Input(recipe.input_shape, n.Pick({kInt8, kInt8, kInt8, kInt8, kInt8, kUint8, kInt16}))};
  for (const uint32_t seed : recipe.steps) {
    n.Reseed(seed);
    const Step& step = DrawStep(n, favours_layers);
    const int64_t newest = std::ssize(n.results) - 1;
    const int x = n.results[n.OneIn(6) ? n.Between(0, newest) : newest];
    if (const std::optional<int> result = step.add(n, x)) n.results.push_back(*result);
  }
  n.Reseed(recipe.seed + 1);
  const std::vector<int> outputs = DrawOutputs(n);
  if (n.OneIn(8)) OpenFirstAxes(n);
  return n.Finish(outputs);
}

std::string DescribeModel(ByteView model) {
  const tflite::Subgraph graph = tflite::Read(model).subgraphs[0];
  std::string text;
  for (const tflite::Operator& op : graph.operators) {
    text += fmt::format("  {}{} ->{}", op.type, DescribeTensors(graph, op.inputs), DescribeTensors(graph, op.outputs));
    for (const auto& [name, field] : op.options.fields) {
      const auto* value = std::get_if<int64_t>(&field);
      const int64_t usual = name.starts_with("stride") || name.starts_with("dilation") ? 1 : 0;
      if (value != nullptr && *value != usual) text += fmt::format(" {}={}", name, *value);
    }
    text += '\n';
  }
  return text + "  outputs" + DescribeTensors(graph, graph.outputs) + '\n';
}

}  // namespace carina::fuzz
