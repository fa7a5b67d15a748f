#pragma once

#include <cstdint>
#include <vector>

#include "core/base/data_type.h"
#include "core/base/hwc.h"
#include "core/hardware/isa/codes.h"
#include "core/hardware/isa/fields.h"
#include "core/hardware/target/accelerator.h"

namespace carina::test {

// A dense NHWC map in the scratch region.
struct Map {
  int64_t address = 0;
  DataType type = DataType::kInt8;
};

// Writes command streams by hand. An operation's helper sets every register to a plain and legal value, which Set() can
// then change before Issue().
class StreamBuilder {
 public:
  explicit StreamBuilder(const Accelerator& accelerator) : accelerator_(accelerator) {}

  StreamBuilder& Set(isa::Code code, int64_t parameter, int64_t payload = 0);
  StreamBuilder& Elementwise(isa::ElementwiseMode mode, const Hwc& shape, Map a, Map b, Map result);
  StreamBuilder& Issue() { return Set(isa::Code::kElementwise, static_cast<int64_t>(mode_)); }
  // Within the scratch region.
  StreamBuilder& Copy(int64_t from, int64_t to, int64_t size);

  int64_t size_bytes() const { return 4 * std::ssize(words_); }
  // The words, ended by STOP.
  std::vector<uint32_t> Finish();

 private:
  void SetMap(const isa::MapRegisters& registers, const Hwc& shape, Map map);

  const Accelerator& accelerator_;
  isa::ElementwiseMode mode_ = isa::ElementwiseMode::kAdd;
  std::vector<uint32_t> words_;
};

}  // namespace carina::test
