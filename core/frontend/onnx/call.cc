#include "core/frontend/onnx/call.h"

#include <algorithm>

#include "core/frontend/onnx/layout.h"

namespace carina::onnx {

const Value& Call::In(int input) const {
  Expect(Has(input), "it has too few inputs: input {} is missing", input);
  return *inputs[input];
}

const Value& Call::Floats(int input, int least_rank) const {
  const Value& value = In(input);
  if (value.type != Type::kFloat32)
    throw Unsupported("its input {} is {}", input, NameOf(value.type)).Remedy("give it float32, and quantise that");
  if (value.elements() == 0) throw Unsupported("its input {} is empty", input);
  Expect(value.rank() >= least_rank, "input {} has the shape {}, but needs a rank of at least {}", input,
         ShapeText(value.shape), least_rank);
  return value;
}

std::vector<Value> Call::AllInputs() const {
  std::vector<Value> values = {In(0)};
  for (int input = 1; input < std::ssize(inputs); ++input) {
    Expect(In(input).type == In(0).type, "its inputs are {} and {}", NameOf(In(0).type), NameOf(In(input).type));
    values.push_back(In(input));
  }
  return values;
}

Array Call::Known(int input, std::string_view what) const {
  if (!In(input).constant)
    throw Unsupported("it computes its {} at run time", what).Remedy(fmt::format("make the {} constant", what));
  return NumbersOf(b, In(input));
}

std::vector<int64_t> Call::IntsOrAttribute(int input, std::string_view name) const {
  return Has(input) ? Ints(input, name) : IntList(name);
}

std::optional<Array> Call::Numbers(std::string_view name) const {
  const auto found = node.attributes.find(name);
  if (found == node.attributes.end()) return std::nullopt;
  Expect(std::holds_alternative<Array>(found->second), "its attribute '{}' is text", name);
  return std::get<Array>(found->second);
}

std::vector<int64_t> Call::IntList(std::string_view name, std::vector<int64_t> otherwise) const {
  const std::optional<Array> numbers = Numbers(name);
  return numbers ? numbers->Ints() : std::move(otherwise);
}

int64_t Call::Int(std::string_view name, int64_t otherwise) const {
  const std::vector<int64_t> list = IntList(name, {otherwise});
  Expect(list.size() == 1, "its attribute '{}' is not one number", name);
  return list[0];
}

double Call::Float(std::string_view name, double otherwise) const {
  const std::optional<Array> numbers = Numbers(name);
  if (!numbers) return otherwise;
  Expect(numbers->size() == 1 && std::isfinite((*numbers)[0]), "its attribute '{}' is not one finite number", name);
  return (*numbers)[0];
}

std::string Call::Text(std::string_view name, std::string_view otherwise) const {
  const auto found = node.attributes.find(name);
  if (found == node.attributes.end()) return std::string(otherwise);
  Expect(std::holds_alternative<std::string>(found->second), "its attribute '{}' is not text", name);
  return std::get<std::string>(found->second);
}

int AxisOf(int64_t axis, int rank) {
  Expect(axis >= -rank && axis < rank, "its axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> AxesOf(const std::vector<int64_t>& axes, int rank) {
  std::vector<int> result;
  for (const int64_t axis : axes) {
    Expect(std::ranges::count(result, AxisOf(axis, rank)) == 0, "it names axis {} twice", axis);
    result.push_back(AxisOf(axis, rank));
  }
  return result;
}

const std::vector<Translator>& Translators() {
  static const std::vector<Translator> kAll = [] {
    std::vector<Translator> all;
    for (const auto family : {ConstantTranslators(), ConversionTranslators(), ConvolutionTranslators(),
                              FunctionTranslators(), MovementTranslators(), NormalisationTranslators(),
                              PoolTranslators(), ProductTranslators(), ReductionTranslators(), ResizeTranslators()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    std::ranges::sort(all, {}, &Translator::type);
    return all;
  }();
  return kAll;
}

const Translator* TranslatorOf(const Node& node) {
  // ONNX Runtime had these before ONNX did, or for more types.
  const bool is_same_in_runtime =
      node.type == "QuantizeLinear" || node.type == "DequantizeLinear" || node.type == "Gelu";
  if (!node.domain.empty() && (node.domain != "com.microsoft" || !is_same_in_runtime)) return nullptr;
  const auto found = std::ranges::lower_bound(Translators(), node.type, {}, &Translator::type);
  return found != Translators().end() && found->type == node.type ? &*found : nullptr;
}

}  // namespace carina::onnx
