#include "tests/boards/stand_in.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/check/sim/simulator.h"
#include "core/driver/replay/artifact_cycles.h"

namespace carina::test {
namespace {

StandIn* the_stand_in = nullptr;

void Demand(bool condition, std::string_view complaint) {
  if (!condition) throw InputError("{}", complaint);
}

std::span<uint8_t> BytesAt(uint64_t address, size_t size) {
  return {reinterpret_cast<uint8_t*>(address), size};  // NOLINT(performance-no-int-to-ptr)
}

uint32_t CyclesOf(const verify::Payload& payload, const Target& target) {
  verify::Artifact artifact;
  artifact.subgraphs.emplace_back().npu_operators[0].payload = payload;
  return static_cast<uint32_t>(ArtifactCycles(artifact, target));
}

void Invoke(StandIn& npu, ByteView payload_bytes, std::span<uint64_t> bases, std::span<const size_t> sizes) {
  Demand(npu.reservations == 1, "the driver is not reserved");
  Demand(reinterpret_cast<uintptr_t>(payload_bytes.data()) % 16 == 0, "the payload is not aligned");
  Demand(bases.size() >= 2 && bases[0] % 32 == 0 && bases[1] % 32 == 0, "a region does not start a cache line");
  Demand(sizes[0] % 32 == 0 && sizes[1] % 32 == 0, "a region shares its last cache line");
  verify::Payload payload = verify::ParsePayload(payload_bytes);
  Demand(payload.format == PayloadFormat::kCop1, "the payload is not COP1");
  Demand(payload.accelerator == npu.target.accelerator, "the payload is for another NPU");
  const size_t fast_bytes = bases.size() > 2 ? sizes[2] : 0;
  if (fast_bytes > npu.driver.fast_memory_size)
    throw InternalError("{}",
                        npu.driver.fast_memory_size == 0 ? "the NPU writes to address 0" : "too little fast memory");

  const std::span<uint8_t> arena = BytesAt(bases[1], sizes[1]);
  const sim::Memory scratch(std::ssize(arena)), fast(static_cast<int64_t>(fast_bytes));
  std::ranges::copy(arena, scratch.region().Write({0, std::ssize(arena)}).begin());
  std::ranges::fill(fast.region().Write({0, fast.region().size()}), 0x3C);
  if (!npu.counter.has_power) npu.counter = {};  // The driver resets the NPU.
  if (npu.counter.is_enabled && npu.counter.counts_activity) npu.counter.value += 2 * CyclesOf(payload, npu.target);
  if (npu.tamper) npu.tamper(payload.words);
  sim::Simulator(*payload.accelerator)
      .Run(payload.words, {sim::Region(BytesAt(bases[0], sizes[0])), scratch.region(), fast.region()});
  // Write() gives the bytes even where the simulator holds that they have no value.
  std::ranges::copy(scratch.region().Write({0, std::ssize(arena)}), arena.begin());
  ++npu.runs;
}

}  // namespace

StandIn::StandIn(const Target& system, size_t fast_memory_bytes) : target(system), driver{fast_memory_bytes} {
  the_stand_in = this;
}

StandIn::~StandIn() { the_stand_in = nullptr; }

// NOLINTBEGIN(readability-identifier-naming): The driver's names.
extern "C" {

ethosu_driver* ethosu_reserve_driver() {
  ++the_stand_in->reservations;
  return &the_stand_in->driver;
}

void ethosu_release_driver(ethosu_driver* /*driver*/) { --the_stand_in->reservations; }

int ethosu_invoke_v3(ethosu_driver* /*driver*/, const void* payload, int payload_bytes, uint64_t* bases,
                     const size_t* sizes, int count, void* /*user_arg*/) {
  try {
    const auto regions = static_cast<size_t>(count);
    Invoke(*the_stand_in, {static_cast<const uint8_t*>(payload), static_cast<size_t>(payload_bytes)}, {bases, regions},
           {sizes, regions});
    return 0;
  } catch (const std::exception& error) {
    the_stand_in->complaints.emplace_back(error.what());
    return -1;
  }
}

void ETHOSU_PMU_Enable(ethosu_driver* /*driver*/) { the_stand_in->counter.has_power = true; }
void ETHOSU_PMU_Disable(ethosu_driver* /*driver*/) { the_stand_in->counter.has_power = false; }
void ETHOSU_PMU_EVCNTR_ALL_Reset(ethosu_driver* /*driver*/) { the_stand_in->counter.value = 0; }

void ETHOSU_PMU_Set_EVTYPER(ethosu_driver* /*driver*/, uint32_t counter, ethosu_pmu_event_type event) {
  if (counter == 0) the_stand_in->counter.counts_activity = event == ETHOSU_PMU_NPU_ACTIVE;
}

void ETHOSU_PMU_CNTR_Enable(ethosu_driver* /*driver*/, uint32_t mask) {
  if ((mask & ETHOSU_PMU_CNT1_Msk) != 0) the_stand_in->counter.is_enabled = true;
}

void ETHOSU_PMU_CNTR_Disable(ethosu_driver* /*driver*/, uint32_t mask) {
  if ((mask & ETHOSU_PMU_CNT1_Msk) != 0) the_stand_in->counter.is_enabled = false;
}

uint32_t ETHOSU_PMU_Get_EVCNTR(ethosu_driver* /*driver*/, uint32_t counter) {
  return counter == 0 ? the_stand_in->counter.value : 0;
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace carina::test
