#pragma once

// What the translator of one ONNX operator works with.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/frontend/onnx/encodings.h"

namespace carina::onnx {

// A node with checked access to its operands. A fault of the file throws InputError, and what cannot be translated
// throws Unsupported; both messages are clauses about "it".
struct Call {
  Builder& b;
  const Node& node;
  int64_t opset;
  std::vector<const Value*> inputs;  // Null for one that is omitted.
  Goal goal;                         // Of the first output.
  std::vector<Value> results;        // What the translator has made, for each output in turn.

  void Give(Value result) { results.push_back(std::move(result)); }

  bool Has(int input) const { return input < std::ssize(inputs) && inputs[input] != nullptr; }
  const Value& In(int input) const;
  // An input of floats, with at least that rank.
  const Value& Floats(int input, int least_rank = 0) const;
  // All of them. There is at least one, and they have one type.
  std::vector<Value> AllInputs() const;

  // The numbers of an input that must be constant. `what` names it.
  Array Known(int input, std::string_view what) const;
  std::vector<int64_t> Ints(int input, std::string_view what) const { return Known(input, what).Ints(); }
  // A list that was an attribute in older opsets, and is an input in newer ones. Empty if there is neither.
  std::vector<int64_t> IntsOrAttribute(int input, std::string_view name) const;

  // Attributes.
  std::optional<Array> Numbers(std::string_view name) const;
  std::vector<int64_t> IntList(std::string_view name, std::vector<int64_t> otherwise = {}) const;
  int64_t Int(std::string_view name, int64_t otherwise = 0) const;
  double Float(std::string_view name, double otherwise) const;
  std::string Text(std::string_view name, std::string_view otherwise) const;
};

// From 0, for axes that may count from the end. None may come twice.
int AxisOf(int64_t axis, int rank);
std::vector<int> AxesOf(const std::vector<int64_t>& axes, int rank);

struct Translator {
  std::string_view type;
  void (*translate)(Call&);
  std::string_view note;  // For the user: forms and limits.
  // How many of its first inputs may be put on the grid of its results beforehand, with no change to those.
  int commuting_inputs = 0;
};
inline constexpr int kAllInputs = INT32_MAX;

// Each family of operators has a file.
std::span<const Translator> ConstantTranslators();
std::span<const Translator> ConversionTranslators();
std::span<const Translator> ConvolutionTranslators();
std::span<const Translator> FunctionTranslators();
std::span<const Translator> MovementTranslators();
std::span<const Translator> NormalisationTranslators();
std::span<const Translator> PoolTranslators();
std::span<const Translator> ProductTranslators();
std::span<const Translator> ReductionTranslators();
std::span<const Translator> ResizeTranslators();

// All of them, by type.
const std::vector<Translator>& Translators();
// Null if there is none.
const Translator* TranslatorOf(const Node& node);

}  // namespace carina::onnx
