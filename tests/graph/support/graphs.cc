#include "tests/graph/support/graphs.h"

#include "core/base/math.h"
#include "core/graph/ir/interpreter.h"

namespace carina::test {
namespace {

Tensor RandomTensor(const TensorType& type, std::mt19937& random) {
  const int64_t low = MinOf(type.element), high = MaxOf(type.element);
  std::vector<int64_t> values(type.elements());
  for (int64_t& value : values) {
    const auto any = static_cast<int64_t>(random());
    const int64_t kinds[] = {low + 1 + any % 2, high - any % 3, std::max(low, any % 9 - 4)};
    const size_t kind = random() % 6;
    value = kind < std::size(kinds) ? kinds[kind] : low + any % (high - low + 1);
  }
  return Tensor::FromValues(type, values);
}

Shape WindowedShape(const Shape& input, int64_t depth, const Window& window, int64_t padding_after) {
  const auto size = [&](const WindowAxis& axis, int64_t inputs) {
    return (inputs + axis.pad_before + padding_after - axis.extent()) / axis.stride + 1;
  };
  return {input[0], size(window.y, input[1]), size(window.x, input[2]), depth};
}

}  // namespace

ValueId GraphSketch::In(Shape shape, DataType type) {
  return Input({type, std::move(shape)}, static_cast<int>(inputs.size()));
}

ValueId GraphSketch::Convolve(ValueId input, int64_t depth, const Window& window, int64_t groups,
                              int64_t padding_after) {
  const TensorType from = type(input),
                   filter{DataType::kInt8, {depth, window.y.kernel, window.x.kernel, from.depth() / groups}};
  Conv conv{input, Constant(RandomTensor(filter, random_)), SizeOf(from.element) == 1 ? kZeroPoint : 0, 0, groups,
            window};
  conv.requant.scales.clear();
  for (int64_t c = 0; c < depth; ++c) {
    conv.requant.bias.push_back(static_cast<int64_t>(random_() % 2000) - 1000);
    conv.requant.scales.push_back({Pow2(30) + static_cast<int64_t>(random_() % Pow2(30)),
                                   38 + BitLength(filter.elements() / depth) / 2 + static_cast<int>(c % 2)});
  }
  return Add(conv, {from.element, WindowedShape(from.shape, depth, window, padding_after)});
}

ValueId GraphSketch::Pooled(Pool::Kind kind, ValueId input, const Window& window, int64_t padding_after) {
  return Add(Pool{kind, input, 0, window},
             {element(input), WindowedShape(shape(input), type(input).depth(), window, padding_after)});
}

Graph GraphSketch::Finish(const std::vector<ValueId>& results) {
  constexpr int kFirstOutputTensor = 100;
  for (const ValueId result : results)
    outputs.push_back({result, kFirstOutputTensor + static_cast<int>(outputs.size())});
  Verify(graph());
  return graph();
}

std::vector<std::string> OpNames(const Graph& graph) {
  std::vector<std::string> names;
  for (const Operation& operation : graph.operations) names.emplace_back(NameOf(operation.op));
  return names;
}

Graph Rewritten(Graph graph, const std::vector<Rule>& rules, std::string_view accelerator) {
  const RewriteResult result = ApplyRules(graph, *FindAccelerator(accelerator), rules);
  if (!result.refusals.empty()) throw Unsupported(result.refusals.begin()->second);
  Verify(graph);
  return graph;
}

testing::AssertionResult SameResults(const Graph& before, const Graph& after) {
  for (uint32_t seed = 1; seed <= 3; ++seed) {
    std::mt19937 random(seed);
    std::vector<Tensor> inputs;
    for (const Port& input : before.inputs) inputs.push_back(RandomTensor(before[input.value].type, random));
    const std::vector<Tensor> expected = Interpret(before, inputs).outputs, actual = Interpret(after, inputs).outputs;
    for (size_t k = 0; k < expected.size(); ++k) {
      if (expected[k].Values() != actual.at(k).Values())
        return testing::AssertionFailure() << "output " << k << " differs in\n" << ToString(after);
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace carina::test
