#pragma once

#include <map>

#include "core/hardware/target/features.h"
#include "core/hardware/timing/prices.h"
#include "core/layers/lower/view.h"
#include "core/layers/program/program.h"

namespace carina {

// Appends buffers and layers to a program.
class Emitter {
 public:
  Emitter(npu::Program& program, const Accelerator& accelerator, const Prices* prices)
      : program_(program), accelerator_(accelerator), features_(FeaturesOf(accelerator)), prices_(prices) {}

  npu::Program& program() const { return program_; }
  const Accelerator& accelerator() const { return accelerator_; }
  const Features& features() const { return features_; }
  // Null if copies are to stay off the MAC array.
  const Prices* prices() const { return prices_; }
  const Origin& origin() const { return origin_; }
  void set_origin(const Origin& origin) { origin_ = origin; }

  View NewBuffer(const TensorType& type, npu::Buffer::Role role = npu::Buffer::Role::kInternal, int tensor = -1);
  View NewConstant(const Tensor& tensor);
  // `value` everywhere, from one stored element or one stored row of channels.
  View Filled(const TensorType& type, int64_t value);

  // Whether an operation on the MAC array can write a view of rank 3, and if so points the layer's output at it.
  bool SetOutput(npu::Layer& layer, const View& view) const;

  // Cuts the layer up if it is too large for the registers. Throws Unsupported if one source operator takes too many
  // layers, and InputError if the program does.
  void Add(npu::Layer layer);

 private:
  npu::Program& program_;
  const Accelerator& accelerator_;
  Features features_;
  const Prices* prices_;
  Origin origin_;
  int64_t layers_of_origin_ = 0;
  Origin counted_origin_;
};

}  // namespace carina
