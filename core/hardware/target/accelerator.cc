#include "core/hardware/target/accelerator.h"

#include <algorithm>

namespace carina {
namespace {

constexpr uint32_t kU55Id = 0x10066001;
constexpr uint32_t kU85Id = 0x20007000;
constexpr int64_t kKiB = 1024;

template <typename Key, typename Member>
const Accelerator* FindBy(const Key& key, Member member) {
  const auto all = Accelerators();
  const auto found = std::ranges::find(all, key, member);
  return found == all.end() ? nullptr : &*found;
}

}  // namespace

std::span<const Accelerator> Accelerators() {
  using enum Product;
  // clang-format off
  static const Accelerator kAll[] = {
      {"ethos-u55-32",   kU55, 32,   1, 1, 1, 0x00001005, kU55Id, {{1, 1, 4}}, {16, 2, 4, 4}, {}},
      {"ethos-u55-64",   kU55, 64,   1, 1, 1, 0x00001006, kU55Id, {{1, 1, 8}}, {16, 2, 4, 8}, {}},
      {"ethos-u55-128",  kU55, 128,  1, 1, 1, 0x00001807, kU55Id, {{1, 2, 8}}, {24, 4, 8, 12}, {}},
      {"ethos-u55-256",  kU55, 256,  1, 1, 1, 0x00003008, kU55Id, {{2, 2, 8}}, {48, 8, 16, 20}, {}},
      {"ethos-u65-256",  kU65, 256,  1, 1, 2, 0x10003008, kU55Id, {{2, 2, 8}}, {48, 8, 16, 20}, {}},
      {"ethos-u65-512",  kU65, 512,  2, 2, 2, 0x10006009, kU55Id, {{2, 2, 8}}, {48, 8, 16, 20}, {}},
      {"ethos-u85-128",  kU85, 128,  1, 1, 4, 0x20000117, kU85Id, {{1, 2, 8}, {1, 1, 16}}, {},
       {8 * kKiB, 8 * kKiB, 128}},
      {"ethos-u85-256",  kU85, 256,  1, 1, 4, 0x20000118, kU85Id, {{2, 2, 8}, {1, 4, 8}, {1, 2, 16}}, {},
       {16 * kKiB, 16 * kKiB, 256}},
      {"ethos-u85-512",  kU85, 512,  1, 2, 4, 0x20001119, kU85Id, {{2, 2, 16}, {1, 4, 16}}, {},
       {16 * kKiB, 32 * kKiB, 512}},
      {"ethos-u85-1024", kU85, 1024, 1, 4, 4, 0x2000251A, kU85Id, {{2, 2, 32}, {1, 4, 32}, {2, 4, 16}}, {},
       {16 * kKiB, 64 * kKiB, 1024}},
      {"ethos-u85-2048", kU85, 2048, 1, 4, 4, 0x2000261B, kU85Id, {{2, 2, 64}, {1, 4, 64}, {4, 4, 16}}, {},
       {32 * kKiB, 128 * kKiB, 2048}},
  };
  // clang-format on
  return kAll;
}

const Accelerator* FindAccelerator(std::string_view name) { return FindBy(name, &Accelerator::name); }

const Accelerator* FindAccelerator(uint32_t config_word) { return FindBy(config_word, &Accelerator::config_word); }

}  // namespace carina
