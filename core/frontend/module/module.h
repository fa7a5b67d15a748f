#pragma once

// A model of any format, as everything after its front end sees it. Tensors and operators are known by their indices in
// their function, in the graph and in the compiled model too.

#include <optional>
#include <string>
#include <vector>

#include "core/base/declared_tensor.h"
#include "core/formats/tflite/model.h"

namespace carina {

// It borrows from the front end that made it, and from the model's file.
struct Module {
  // Runs the function `body` for as long as `condition` gives true. Both take all the operands, and `body` gives them.
  struct Loop {
    int condition = 0, body = 0;
  };

  // The first operand says which of two functions runs on the others.
  struct Choice {
    int if_true = 0, if_false = 0;
  };

  // What an operator computes is its front end's business, which turns it into a graph.
  struct Operator {
    std::string type;  // As its format calls it.
    std::vector<int> inputs, outputs;
    // At most one, for control flow that the front end does not inline.
    std::optional<Loop> loop;
    std::optional<Choice> choice;
    // How it stands in the artifact if it is kept for the CPU, whose runtime is TFLite Micro. Null if it cannot be.
    const tflite::Operator* cpu_form = nullptr;
    std::optional<tflite::Label> label;  // Without one, users know it by its index and type.

    // Whether it is the command stream of a model that is compiled already.
    bool is_compiled() const { return cpu_form != nullptr && cpu_form->runs_on_npu(); }
  };

  struct Function {
    std::string name;
    std::vector<DeclaredTensor> tensors;  // Its state is those that are variables.
    std::vector<int> inputs, outputs;
    std::vector<Operator> operators;
  };

  std::vector<Function> functions;  // The first is the entry. Calls form no cycle.
  // Without a CPU every operator must run on the NPU, and all functions become one command stream.
  bool has_cpu = false;
  // Whether its tensors and operators are a translation of the file's, made for the layouts that the options ask for.
  bool is_translated = false;
  std::vector<std::string> nchw_edges;  // The names of the inputs and outputs of rank 4 that are not NHWC.
  // What a .tflite artifact passes on to the application.
  std::vector<tflite::Metadata> metadata;
  std::vector<tflite::Signature> signatures;

  const Function& entry() const { return functions.front(); }
};

// What a variable holds before the first inference.
Tensor InitialContents(const DeclaredTensor& variable);

}  // namespace carina
