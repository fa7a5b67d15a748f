#include "core/frontend/tosa/front_end.h"

#include "core/frontend/common/cut.h"
#include "core/frontend/common/layers.h"
#include "core/frontend/tosa/functions.h"
#include "core/frontend/tosa/import.h"
#include "core/frontend/tosa/node.h"

namespace carina {
namespace {

class TosaFrontEnd : public FrontEnd {
 public:
  TosaFrontEnd(ByteView file, const OpenOptions& options) : model_(tosa::Read(file, options.max_operators)) {
    if (options.edges.input_type > EdgeType::kQuantised || options.edges.output_type > EdgeType::kQuantised)
      throw InputError("TOSA gives no scales, so its inputs and outputs cannot take other types");
    if (tosa::Block& entry = model_.blocks.front(); !options.edges.outputs.empty()) {
      Dependencies dependencies = EndAt(entry, options.edges.outputs);
      dependencies.RequireTensors(entry.outputs);
      dependencies.DropTheRest(entry);
    }
    int64_t unpacked_bytes = 0;
    for (const tosa::Block& block : model_.blocks) {
      for (const tosa::Tensor& tensor : block.tensors) {
        if (tensor.is_constant && (tensor.type == tosa::Type::kInt4 || tensor.type == tosa::Type::kInt48))
          unpacked_bytes += GraphTypeOf(tensor).size_bytes();
      }
    }
    LimitUnpacked(unpacked_bytes, file);
    module_.functions = SplitIntoFunctions(model_);
  }

  const Module& module() const override { return module_; }

  Imported Import(int function, const ImportOptions& options) const override {
    return ImportTosa(model_, function, options);
  }

 private:
  tosa::Model model_;
  Module module_;
};

}  // namespace

InputFormat TosaFormat() {
  return {.recognises = tosa::IsTosa,
          .open = [](ByteView file, const OpenOptions& options) -> std::unique_ptr<const FrontEnd> {
            return std::make_unique<TosaFrontEnd>(file, options);
          },
          .operators = [] { return OperatorsOf("TOSA", TosaImporters()); }};
}

}  // namespace carina
