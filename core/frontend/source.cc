#include "core/frontend/source.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/frontend/foreign_files.h"
#include "core/frontend/onnx/front_end.h"
#include "core/frontend/tflite/front_end.h"
#include "core/frontend/tosa/front_end.h"

namespace carina {

std::span<const InputFormat> InputFormats() {
  static const InputFormat kFormats[] = {TfliteFormat(), TosaFormat(), OnnxFormat()};
  return kFormats;
}

Source::Source(ByteView file, const OpenOptions& options) {
  const std::span<const InputFormat> formats = InputFormats();
  const auto format = std::ranges::find_if(formats, [&](const InputFormat& each) { return each.recognises(file); });
  if (format == formats.end()) throw InputError("{}", ExplainForeignFile(file));
  front_end_ = format->open(file, options);
}

OperatorNote Source::Describe(int subgraph, int op) const {
  const Module::Operator& described = function(subgraph).operators.at(op);
  if (const auto& label = described.label) return {subgraph, label->number, label->type, label->name};
  const std::string name = described.outputs.empty() ? "" : function(subgraph).tensors[described.outputs[0]].name;
  return {subgraph, op, described.type, name};
}

}  // namespace carina
