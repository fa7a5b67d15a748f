#pragma once

// An ONNX model as plain values. Nodes refer to tensors by name, and an omitted input or output is the empty name.

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "core/formats/onnx/array.h"

namespace carina::onnx {

// Numbers and lists of them are arrays too. Attributes of other kinds, such as subgraphs, are not kept.
using Attribute = std::variant<Array, std::string>;

struct Node {
  int number = 0;      // Its place in the file.
  std::string name;    // Its own, or else that of its first output.
  std::string domain;  // Empty for ONNX's own operators.
  std::string type;
  std::vector<std::string> inputs, outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
};

// A size, or a name that stands for one.
struct Dimension {
  int64_t size = 0;  // 0 if it is open.
  std::string name;
};

struct Input {
  std::string name;
  Type type = Type::kFloat32;
  std::vector<Dimension> shape;
};

// The shapes that a file declares for other tensors than its inputs are often wrong, so they are not kept.
struct Model {
  int64_t opset = 0;  // Of ONNX's own operators.
  std::vector<Input> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Array> constants;
  std::vector<Node> nodes;  // Each comes after those whose outputs it reads.
};

}  // namespace carina::onnx
