#include "core/frontend/module/module.h"

namespace carina {

Tensor InitialContents(const DeclaredTensor& variable) {
  const TensorType type = GraphTypeOf(variable);
  const auto fill = static_cast<uint8_t>(variable.type == ElementType::kInt8 ? variable.zero_point() : 0);
  return {type, Bytes(type.size_bytes(), fill)};
}

}  // namespace carina
