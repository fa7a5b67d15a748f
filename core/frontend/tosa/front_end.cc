#include "core/frontend/tosa/front_end.h"

#include "core/frontend/common/layers.h"
#include "core/frontend/tosa/functions.h"
#include "core/frontend/tosa/import.h"
#include "core/frontend/tosa/node.h"

namespace carina {
namespace {

class TosaFrontEnd : public FrontEnd {
 public:
  TosaFrontEnd(ByteView file, int64_t max_operators) : model_(tosa::Read(file, max_operators)) {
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
          .open = [](ByteView file, int64_t max_operators) -> std::unique_ptr<const FrontEnd> {
            return std::make_unique<TosaFrontEnd>(file, max_operators);
          },
          .operators = [] { return OperatorsOf("TOSA", TosaImporters()); }};
}

}  // namespace carina
