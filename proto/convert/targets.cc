#include "proto/convert/targets.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/compile.h"
#include "core/config/board.h"
#include "core/config/built_in.h"
#include "core/config/config.h"
#include "proto/convert/text.h"

namespace carina {
namespace {

// Each of the API's enums is the core's, after a value for "unspecified".

void SetMemory(const Memory& memory, v1::Memory& out) {
  out.set_kind(ToProto(memory.kind));
  out.set_clock_scale(memory.clock_scale);
  out.set_ports_used(memory.ports_used);
  out.set_read_latency(memory.read_latency);
  out.set_write_latency(memory.write_latency);
  out.set_max_reads(memory.max_reads);
  out.set_max_writes(memory.max_writes);
}

Memory MemoryOf(const v1::Memory& message) {
  if (message.kind() < v1::MEMORY_KIND_SRAM || message.kind() > v1::MemoryKind_MAX)
    throw InputError("a memory is of a kind that this version does not know");
  return {.kind = static_cast<MemoryKind>(message.kind() - 1),
          .clock_scale = message.clock_scale(),
          .ports_used = message.ports_used(),
          .read_latency = message.read_latency(),
          .write_latency = message.write_latency(),
          .max_reads = message.max_reads(),
          .max_writes = message.max_writes()};
}

v1::Target Resolve(const TargetRequest& request) {
  const ResolvedTarget resolved = ResolveTarget(request);
  v1::Target out;
  out.set_accelerator(std::string(resolved.target.accelerator->name));
  out.set_system_config(ValidUtf8(resolved.system_config));
  out.set_memory_mode(ValidUtf8(resolved.memory_mode));
  out.set_core_clock_hz(resolved.target.core_clock_hz);
  out.set_placement(static_cast<v1::Placement>(static_cast<int>(resolved.target.mode) + 1));
  SetMemory(resolved.target.sram, *out.mutable_sram());
  SetMemory(resolved.target.external, *out.mutable_external());
  if (resolved.sram_budget_bytes) out.set_sram_budget_bytes(*resolved.sram_budget_bytes);
  if (resolved.sram_size_bytes) out.set_sram_size_bytes(*resolved.sram_size_bytes);
  if (resolved.flash_size_bytes) out.set_flash_size_bytes(*resolved.flash_size_bytes);
  out.mutable_assumed()->Assign(resolved.assumed.begin(), resolved.assumed.end());
  out.set_cpu(resolved.cpu.core);
  out.set_cpu_clock_hz(resolved.cpu.clock_hz);
  return out;
}

}  // namespace

v1::MemoryKind ToProto(MemoryKind kind) { return static_cast<v1::MemoryKind>(static_cast<int>(kind) + 1); }

v1::Target TargetOf(const v1::CompileOptions& options) {
  TargetRequest request{.board = options.board(),
                        .accelerator = options.accelerator(),
                        .system_config = options.system_config(),
                        .memory_mode = options.memory_mode()};
  if (options.has_arena_cache_size()) request.arena_cache_bytes = options.arena_cache_size();
  if (options.has_sram_size()) request.sram_size_bytes = options.sram_size();
  for (const v1::ConfigFile& file : options.config_files()) {
    const bool is_arms = file.name() == kArmConfigName && file.text().empty();
    request.config_files.push_back(is_arms ? ArmConfig() : ConfigFile{file.name(), file.text()});
  }
  return Resolve(request);
}

Target FromProto(const v1::Target& message) {
  return {.accelerator = &ResolveAccelerator(message.accelerator()),
          .core_clock_hz = message.core_clock_hz(),
          .mode = static_cast<MemoryMode>(message.placement() - 1),
          .sram = MemoryOf(message.sram()),
          .external = MemoryOf(message.external())};
}

Cpu CpuOf(const v1::Target& message) { return {message.cpu(), message.cpu_clock_hz()}; }

std::string AssumptionsOf(const v1::Target& target) {
  if (target.assumed().empty()) return "";
  return fmt::format("the system config leaves out some figures, so the cycles assume Arm's typical ones: {}",
                     fmt::join(target.assumed(), ", "));
}

v1::ListTargetsResponse ListTargets() {
  v1::ListTargetsResponse list;
  for (const std::string_view pass : OptionalPasses()) list.add_optional_passes(std::string(pass));
  for (const Accelerator& accelerator : Accelerators()) {
    *list.add_accelerators() = Resolve({.accelerator = std::string(accelerator.name)});
  }
  for (const std::string& name : BuiltInSections().Names(SectionKind::kSystemConfig)) list.add_system_configs(name);
  for (const std::string& name : BuiltInSections().Names(SectionKind::kMemoryMode)) list.add_memory_modes(name);
  for (const Board& board : Boards()) {
    v1::Board& out = *list.add_boards();
    out.set_name(board.name);
    out.set_description(board.description);
    out.set_source(board.source);
    *out.mutable_target() = Resolve({.board = out.name()});
  }
  return list;
}

}  // namespace carina
