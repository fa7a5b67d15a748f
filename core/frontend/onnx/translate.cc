// Walks an ONNX graph. The nodes that read only constants go first, since scales can be among their results.

#include "core/frontend/onnx/translate.h"

#include <algorithm>

#include "core/frontend/onnx/admission.h"
#include "core/frontend/onnx/conversions.h"
#include "core/frontend/onnx/edges.h"
#include "core/frontend/onnx/fates.h"
#include "core/frontend/onnx/layout.h"
#include "core/frontend/onnx/qoperators.h"

namespace carina::onnx {
namespace {

// Turns whatever stops `work` into an InputError about `subject`.
void Concerning(const std::function<std::string()>& subject, const std::function<void()>& work) {
  try {
    work();
  } catch (const InputError& error) {
    throw InputError("{}: {}", subject(), error.what());
  } catch (const Unsupported& refusal) {
    throw InputError("{} cannot be compiled: {}{}{}", subject(), refusal.what(), refusal.remedy().empty() ? "" : "; ",
                     refusal.remedy());
  }
}

class Translation {
 public:
  Translation(const Model& model, const OpenOptions& options, Builder& builder)
      : model_(model),
        options_(options),
        b_(builder),
        outputs_(OutputsOf(model, options.edges.outputs)),
        orders_(model, options.input_layout, options.output_layout) {
    for (const Node* node : NodesFor(model, outputs_)) std::ranges::move(InQdqForm(*node), std::back_inserter(nodes_));
    for (const auto& [name, constant] : model.constants) values_.emplace(name, ConstantValue(constant));
    for (const Output& output : outputs_) read_.insert(output.source);
    for (const Node& node : nodes_) read_.insert(node.inputs.begin(), node.inputs.end());
    read_.erase("");
  }

  Translated Run() && {
    FoldConstantNodes();
    FindFates();
    for (const Input& input : model_.inputs) {
      // An input that nothing reads is still a part of the model's interface.
      if (!options_.edges.outputs.empty() && !read_.contains(input.name)) continue;
      Concerning([&] { return fmt::format("input '{}'", input.name); }, [&] { TakeInput(input); });
    }
    for (const Node& node : nodes_) TakeNode(node);
    for (const Output& output : outputs_)
      Concerning([&] { return fmt::format("output '{}'", output.name); }, [&] { GiveOutput(output); });
    return {{.subgraphs = {std::move(b_.subgraph())}}, std::move(nchw_edges_)};
  }

 private:
  // As the file has it.
  const Node& OriginalOf(const Node& node) const { return model_.nodes[node.number]; }

  bool IsKnown(const std::string& name) const { return name.empty() || values_.contains(name); }

  Fate FateOf(const std::string& name) const {
    const auto found = fates_.find(name);
    return found == fates_.end() ? Fate{} : found->second;
  }

  // An input that is not known yet is left out.
  Call CallOf(const Node& node) const {
    Call call{b_, node, model_.opset};
    for (const std::string& name : node.inputs) {
      const auto found = values_.find(name);
      call.inputs.push_back(found == values_.end() ? nullptr : &found->second);
    }
    return call;
  }

  void FoldConstantNodes() {
    std::vector<Node> others;
    for (Node& node : nodes_) {
      if (std::ranges::all_of(node.inputs, [&](const std::string& name) { return IsKnown(name); })) {
        TakeNode(node);
      } else {
        others.push_back(std::move(node));
      }
    }
    nodes_ = std::move(others);
  }

  // Of a QuantizeLinear, or of a DequantizeLinear that reads `integers`. A fault is reported when its turn comes.
  std::optional<Encoding> GridAheadOf(const Node& node, std::optional<Type> integers = {}) const {
    if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](const auto& name) { return IsKnown(name); }))
      return std::nullopt;
    try {
      const Call call = CallOf(node);
      return GridOfConversion(call, integers ? *integers : QuantisedTypeOf(call));
    } catch (const InputError&) {
      return std::nullopt;
    } catch (const Unsupported&) {
      return std::nullopt;
    }
  }

  void FindFates() {
    std::map<std::string, Fate> of_outputs;
    for (const Output& output : outputs_)
      of_outputs[output.source].ends_model = orders_.OfOutput(output.source, 4) == PlainOrder(4);
    fates_ = FatesOf(nodes_, std::move(of_outputs), [&](const Node& node) { return GridAheadOf(node); });
  }

  // Floats go onto the grid of their fate at once, so that what moves them on the way there runs on the NPU.
  void Define(const std::string& name, Value value) {
    const Goal goal = FateOf(name).goal;
    if (goal && !value.constant && value.type == Type::kFloat32) value = Encoded(b_, value, *goal);
    values_.insert_or_assign(name, std::move(value));
  }

  void TakeInput(const Input& input) {
    const Fate fate = FateOf(input.name);
    const Node* converter = fate.goal ? fate.quantiser : fate.dequantiser;
    b_.Enter(converter != nullptr ? OriginalOf(*converter) : Node{.name = input.name, .type = "Input"});
    const std::optional<Encoding> grid =
        fate.dequantiser != nullptr ? GridAheadOf(*fate.dequantiser, input.type) : std::nullopt;
    if (input.shape.size() == 4 && orders_.IsNchwInput(input.name)) nchw_edges_.push_back(input.name);
    Define(input.name, AddInput(b_, input, orders_.OfInput(input.name, static_cast<int>(input.shape.size())), grid));
  }

  void TakeNode(const Node& node) {
    const Node& original = OriginalOf(node);
    const auto subject = [&] { return fmt::format("node {} {} '{}'", original.number, original.type, original.name); };
    Concerning(subject, [&] {
      const Translator* translator = TranslatorOf(node);
      if (translator == nullptr) {
        throw Unsupported("Carina has no form of it{}, for the NPU or for TFLite Micro",
                          node.domain.empty() ? "" : fmt::format(" in the domain '{}'", node.domain))
            .Remedy("use the operators that `carina ops` lists, or end the model before it with --outputs");
      }
      Expect(!node.outputs.empty(), "it has no output");
      const Fate fate = FateOf(node.outputs[0]);
      b_.Enter(original, fate.ends_model);
      Call call = CallOf(node);
      call.goal = fate.goal;
      translator->translate(call);
      for (size_t k = 0; k < node.outputs.size(); ++k) {
        const std::string& name = node.outputs[k];
        if (!read_.contains(name)) continue;
        if (k >= call.results.size())
          throw Unsupported("its output {}, '{}', is used", k, name).Remedy("use only its first output");
        Define(name, call.results[k]);
        producers_[name] = &original;
      }
    });
  }

  void GiveOutput(const Output& output) {
    const auto producer = producers_.find(output.source);
    b_.Enter(producer != producers_.end() ? *producer->second : Node{.name = output.name, .type = "Output"});
    const Value& value = values_.at(output.source);
    if (value.rank() == 4 && orders_.IsNchwOutput(output.source)) nchw_edges_.push_back(output.name);
    AddOutput(b_, output.name, value, orders_.OfOutput(output.source, value.rank()));
  }

  const Model& model_;
  const OpenOptions& options_;
  Builder& b_;
  std::vector<Output> outputs_;
  EdgeOrders orders_;
  std::vector<Node> nodes_;  // Those that the outputs need, in the QDQ form.
  std::vector<std::string> nchw_edges_;
  // By the names of ONNX's tensors.
  std::set<std::string> read_;
  std::map<std::string, Value> values_;
  std::map<std::string, Fate> fates_;
  std::map<std::string, const Node*> producers_;
};

}  // namespace

Translated Translate(const Model& model, const OpenOptions& options, Builder& builder) {
  Admit(model);
  return Translation(model, options, builder).Run();
}

}  // namespace carina::onnx
