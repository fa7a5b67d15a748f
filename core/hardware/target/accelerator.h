#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/hwc.h"

namespace carina {

enum class Product : uint8_t { kU55, kU65, kU85 };

// The command set. The U65 shares the U55's.
enum class Family : uint8_t { kU55, kU85 };

// The shared buffer of a U55 or U65 core, in banks of 1 KiB.
struct Shram {
  int banks = 0;
  int granule_16 = 0, granule_32 = 0, granule_40 = 0;  // Banks come in these multiples, by the bits of an element.
  // Tables lie in the last two banks, which the smallest sizes also use as buffers for operations without a table.
  constexpr bool tables_share_buffers() const { return banks == 16; }
};

// The separate buffers of a U85.
struct BlockBuffers {
  int64_t input_bytes = 0, accumulator_bytes = 0, chain_slot_bytes = 0;
};

// The fixed facts of one NPU size.
struct Accelerator {
  std::string_view name;  // As in "ethos-u55-128".
  Product product;
  int macs;  // A cycle, all cores together.
  int cores;
  int weight_decoders;  // Standard weight streams of one operation.
  int dma_queue;
  uint32_t config_word, id_word;
  std::vector<Hwc> micro_blocks;
  Shram shram;           // Family::kU55 only.
  BlockBuffers buffers;  // Family::kU85 only.

  Family family() const { return product == Product::kU85 ? Family::kU85 : Family::kU55; }
  int64_t address_space_bytes() const { return int64_t{1} << (product == Product::kU55 ? 32 : 40); }
  int64_t bus_bytes() const { return product == Product::kU55 ? 8 : 16; }
  // Where the 2048 bytes of table memory start, as a DMA destination.
  int64_t table_address() const { return family() == Family::kU55 ? int64_t{shram.banks - 2} * 1024 : 0; }
};

// All eleven, from the smallest U55 to the largest U85.
std::span<const Accelerator> Accelerators();

// Null if there is none.
const Accelerator* FindAccelerator(std::string_view name);
const Accelerator* FindAccelerator(uint32_t config_word);

}  // namespace carina
