#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace carina {

enum class Severity : uint8_t { kNote, kWarning };

struct Diagnostic {
  Severity severity = Severity::kNote;
  std::string pass;
  std::string message;
};

struct PassReport {
  std::string name;
  double milliseconds = 0;
  std::string changes;  // What the pass did, as in "folded 5 pads". Empty if nothing.
};

// An operator of the source model, with a remark on it.
struct OperatorNote {
  int subgraph = 0;
  int index = 0;
  std::string type;  // As in "CONV_2D".
  std::string name;  // Of its first result.
  std::string reason;
  std::string remedy;                 // What the user could change. May be empty.
  std::optional<double> cpu_seconds;  // Of a CPU operator, where there is a basis for an estimate.
};

// An input or an output of the artifact. real = scale * (stored - zero_point); the scale is 0 if there is none.
struct EdgeReport {
  std::string name, type;
  std::vector<int64_t> shape;
  float scale = 0;
  int64_t zero_point = 0, size_bytes = 0;
};

struct Traffic {
  int64_t feature_map_read_bytes = 0, feature_map_write_bytes = 0;
  int64_t weight_read_bytes = 0, weight_write_bytes = 0;  // With scales and tables.
  int64_t cycles = 0;                                     // For which it keeps the memory's port busy.
};

// The work of one NPU operation, all its stripes and depth slices together, or one CPU operator.
struct LayerReport {
  std::string name;         // Of the source operator's result.
  std::string source_type;  // As in "CONV_2D".
  std::string operation;    // As run: "conv", "depthwise", "add", ..., or "cpu".
  int subgraph = 0;
  std::vector<int> source_operators;
  bool on_npu = true;
  std::vector<int64_t> output_shape;  // Height, width, depth.
  int64_t kernel_height = 1, kernel_width = 1;
  // The layers of a cascade take turns, so from start to end may be longer than `cycles`, which sum to the total.
  int64_t start_cycle = 0, end_cycle = 0, cycles = 0;
  int64_t compute_cycles = 0;  // Of the MAC array or the output unit, whichever is busier.
  int64_t macs = 0;
  double mac_utilisation = 0;  // 0 to 1.
  std::string bound;           // "mac", "output", "memory", "weights" or "latency"; empty on the CPU.
  Traffic sram, external;
  int64_t live_sram_bytes = 0;
  int64_t weight_bytes = 0;  // Encoded, with scales.
  int cascade = -1;          // Layers with the same number, from 0, take turns in stripes.
  int64_t stripes = 1;
  std::vector<int64_t> block;   // Height, width, depth.
  int run = -1;                 // The command stream that holds it,
  int64_t command_offset = -1;  // and the byte offset there of its first operation.
  // The earlier layers whose results it reads, and its part in the model's inputs and outputs, by their positions.
  std::vector<int> reads_layers, reads_inputs, writes_outputs;
};

// A DMA that brings weights or a table ahead of their layer.
struct TransferReport {
  int layer = 0;
  int64_t start_cycle = 0, end_cycle = 0, bytes = 0;
};

// A rectangle of the memory map.
struct BufferReport {
  std::string name;
  std::string purpose;  // "input", "output", "feature map", "rolling buffer", "weights" or "variable".
  std::string layout;   // "NHWC", "NHCWB16", or empty for weights.
  bool in_sram = true;
  int64_t offset = 0, size_bytes = 0;
  int first_layer = 0, last_layer = 0;
  int64_t start_cycle = 0, end_cycle = 0;
};

// What a budget of `sram_bytes` gives, exactly.
struct FrontPoint {
  int64_t sram_bytes = 0, cycles = 0;
};

struct Advice {
  std::string message;
  int layer = -1;  // -1 if it concerns the whole model.
  int64_t cycles_at_stake = 0, bytes_at_stake = 0;
};

// Cycles are a model's estimate of the NPU's work alone.
struct Report {
  bool passed_through = false;  // The model was already compiled, so there are no figures.
  int64_t cycles = 0;
  int64_t sram_bytes = 0;           // The planned arena, or with dedicated SRAM the fast scratch.
  int64_t arena_bytes = 0;          // Planned tensors only.
  int64_t flash_bytes = 0;          // Constants and command streams.
  int64_t runtime_arena_bytes = 0;  // The whole array that the firmware gives the runtime.
  int64_t total_sram_bytes = 0;     // Everything that lies in SRAM.
  int64_t artifact_bytes = 0;
  int64_t command_bytes = 0;
  int64_t source_weight_bytes = 0, encoded_weight_bytes = 0;
  int64_t macs = 0;
  int source_operators = 0;
  int npu_runs = 0;
  double cpu_seconds = 0;     // In one inference, of the CPU operators that have an estimate.
  int untimed_operators = 0;  // Those that have none.
  Traffic sram, external;
  std::vector<EdgeReport> inputs, outputs;
  std::vector<OperatorNote> cpu_operators;
  std::vector<OperatorNote> inexact_operators;
  std::vector<std::string> missing_kernels;  // What TFLite Micro cannot run, as in "CONV_2D with uint8 data".
  std::vector<LayerReport> layers;
  std::vector<TransferReport> transfers;
  std::vector<BufferReport> buffers;
  std::vector<FrontPoint> front;  // By rising SRAM and falling cycles.
  std::vector<Advice> advice;     // The most at stake first.
  std::vector<PassReport> passes;
  std::vector<Diagnostic> diagnostics;
};

}  // namespace carina
