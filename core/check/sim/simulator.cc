#include "core/check/sim/simulator.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "core/base/math.h"
#include "core/check/sim/arithmetic.h"
#include "core/check/sim/decode.h"
#include "core/check/sim/fault.h"
#include "core/check/sim/map_access.h"

namespace carina::sim {

// The NPU's state during one stream.
class Simulator::Execution {
 public:
  Execution(Simulator& simulator, const Regions& regions)
      : simulator_(simulator), accelerator_(simulator.accelerator_), regions_(regions), decoder_(accelerator_) {}

  void Run(const std::vector<isa::Command>& commands) {
    for (auto next = commands.begin(); next != commands.end();) {
      const isa::Command& command = *next++;
      try {
        simulator_.Spend(1000);
        decoder_.Accept(command);
        if (command.code == isa::Code::kStop) return;
        if (IsOperation(command.code)) Execute(decoder_.Issue(command));
        if (command.code == isa::Code::kDmaStart) Execute(decoder_.StartTransfer());
        if (command.code == isa::Code::kBranch && IsTaken(command))
          next = commands.begin() + BranchTarget(commands, command);
      } catch (const Fault& fault) {
        throw fault.At(PlaceOf(command, accelerator_.family()));
      }
    }
    throw Fault(Rule::kStream, "the stream ends without STOP");
  }

 private:
  bool IsTaken(const isa::Command& branch) const {
    if (branch.parameter == 0) return true;
    Require(result_flag_.has_value(), Rule::kUnknown, "it tests the result of an operation with several elements");
    return *result_flag_;
  }

  void Execute(const Transfer& transfer) {
    const TransferSide &source = transfer.source, &destination = transfer.destination;
    const Region to = destination.internal ? tables_.region() : regions_[destination.region];
    const int64_t start = destination.address - (destination.internal ? accelerator_.table_address() : 0);
    int64_t index_at = transfer.index_address;
    for (int64_t plane = 0; plane < transfer.size1; ++plane, index_at += transfer.index_skip) {
      for (int64_t run = 0; run < transfer.size0; ++run) {
        simulator_.Spend(100 + transfer.length);
        int64_t index = 0;
        if (transfer.indexed()) {
          index = Load<uint32_t>(regions_[transfer.index_region].Read({index_at, index_at + 4}).data());
          index_at += 4;
          Require(index <= transfer.index_max, Rule::kUnknown, "the index {} exceeds {}", index, transfer.index_max);
        }
        const auto offset = [&](const TransferSide& side) {
          return plane * side.stride1 + (side.indexed ? index : run) * side.stride0;
        };
        const int64_t from = source.address + offset(source);
        to.CopyFrom(regions_[source.region], {from, from + transfer.length}, start + offset(destination));
      }
    }
  }

  void Execute(const Operation& op) {
    Require(op.unknown.empty(), Rule::kUnknown, "the hardware's result is not known for {}", op.unknown);
    // Strides of 0 can describe far more elements than any memory holds.
    constexpr int64_t kMaxElements = int64_t{1} << 27;
    const int64_t padded_input = op.y.Span(op.shape.height) * op.x.Span(op.shape.width) * op.ifm_depth;
    Require(std::max({op.shape.volume(), padded_input, op.ifm.map.shape.volume(), op.ifm2.map.shape.volume()}) <=
                kMaxElements,
            Rule::kLimit, "it has a feature map of more than {} elements", kMaxElements);
    simulator_.Spend(100 * op.shape.volume());
    simulator_.Spend(op.shape.volume() * op.y.taps() * op.x.taps() * (op.sums_depth() ? op.ifm_depth : 1));
    std::span<const int16_t> weights;
    if (op.has_weight_streams()) weights = simulator_.WeightsOf(op.weight_shape, ReadStreams(op.weights));
    Values values = Compute(op, weights);
    if (!op.has_output) {
      accumulators_ = std::move(values);
      return;
    }
    if (op.Is(isa::PoolMode::kMax) || op.Is(isa::PoolMode::kMin)) {
      Require(std::ranges::count(values, kNoExtreme) == 0, Rule::kUnknown, "a window lies wholly in padding");
    }

    const std::vector<ChannelScale> scales =
        op.output.per_channel ? DecodeScales(op, accelerator_.family(), ReadStreams(op.scales))
                              : std::vector<ChannelScale>(op.shape.depth, {0, Scaler(op.output.scaling)});
    ApplyOutputStage(op, scales, tables_.region().Read(op.output.table), values);
    if (op.output.table.empty() && accelerator_.shram.tables_share_buffers()) {
      tables_.region().Forget({0, isa::kTableMemoryBytes});
    }
    result_flag_ = values.size() == 1 ? std::optional((values[0] & 1) != 0) : std::nullopt;

    if (op.permutes()) values = Permute(op, values);
    if (simulator_.observer_) simulator_.observer_(op, weights, values);
    if (op.ofm.chained()) {
      link_ = Memory(op.shape.volume() * op.ofm.element_bytes);
      StoreMap(Dense(op.ofm), values, link_.region());
    } else {
      StoreMap(op.ofm, values, regions_[op.ofm.region]);
    }
  }

  Values Compute(const Operation& op, std::span<const int16_t> weights) {
    if (op.is_elementwise()) {
      const bool unary = decoding::IsUnary(static_cast<isa::ElementwiseMode>(op.mode));
      return Elementwise(op, Read(op.ifm), unary ? Elements() : Read(op.ifm2));
    }
    if (op.is_resize()) return Resize(op, Read(op.ifm));

    Values sums = StartAccumulators(op);
    if (op.has_weight_streams()) {
      Convolve(op, Read(op.ifm), weights, sums);
    } else if (op.has_ifm2_weights()) {
      MultiplyByIfm2(op, Read(op.ifm), Read(op.ifm2), sums);
    } else if (!op.Is(isa::PoolMode::kNone)) {
      const bool divides = op.Is(isa::PoolMode::kAverage) && (accelerator_.family() == Family::kU85 || op.is_padded());
      Pool(op, Read(op.ifm), divides, sums);
    }
    const int64_t limit = Pow2(op.accumulator_bits - 1);
    for (const int64_t sum : sums) {
      Require((sum >= -limit && sum < limit) || sum == kNoExtreme, Rule::kUnknown,
              "the sum {} overflows its {}-bit accumulator", sum, op.accumulator_bits);
    }
    return sums;
  }

  Values StartAccumulators(const Operation& op) {
    const bool seeks_extreme = op.Is(isa::PoolMode::kMax) || op.Is(isa::PoolMode::kMin);
    Values left = std::exchange(accumulators_, {});
    switch (op.accumulator_input) {
      case isa::u85::AccumulatorInput::kKeep:
        Require(std::ssize(left) == op.shape.volume() && (seeks_extreme || std::ranges::count(left, kNoExtreme) == 0),
                Rule::kBlock, "it keeps accumulators that no operation has left");
        return left;
      case isa::u85::AccumulatorInput::kIfm2: {
        Values start = ReadMap<int64_t>(op.ifm2.map);
        for (const int64_t value : start) {
          Require(value >= -Pow2(47) && value < Pow2(47), Rule::kUnknown, "{} does not fit an accumulator", value);
        }
        return start;
      }
      default:
        return Values(op.shape.volume(), seeks_extreme ? kNoExtreme : 0);
    }
  }

  Elements Read(const Input& input) const {
    if (input.scalar) return {static_cast<int32_t>(*input.scalar)};
    Require(input.map.element_bytes < 4 || (input.map.element_bytes == 4 && input.map.is_signed), Rule::kUnknown,
            "the hardware's result is not known for an input of 64 bits or of uint32");
    return ReadMap<int32_t>(input.map);
  }

  template <typename T>
  std::vector<T> ReadMap(const FeatureMap& map) const {
    if (map.chained()) {
      Require(link_.region().size() == map.shape.volume() * map.element_bytes, Rule::kChain,
              "its chained input has another size than the previous result");
      return LoadMap<T>(Dense(map), link_.region());
    }
    Require(map.in_memory(), Rule::kUnknown, "it reads an input that has no storage");
    return LoadMap<T>(map, regions_[map.region]);
  }

  std::vector<ByteView> ReadStreams(const std::vector<Extent>& extents) const {
    std::vector<ByteView> streams;
    for (const Extent& extent : extents) streams.push_back(regions_[extent.region].Read(extent.bytes));
    return streams;
  }

  Simulator& simulator_;
  const Accelerator& accelerator_;
  const Regions& regions_;
  Decoder decoder_;
  Memory tables_{isa::kTableMemoryBytes};
  Memory link_;  // The latest result that went to a chaining buffer.
  Values accumulators_;
  std::optional<bool> result_flag_;
};

void Simulator::Run(std::span<const uint32_t> words, const Regions& regions) {
  Execution(*this, regions).Run(DecodeCommands(words));
}

std::span<const int16_t> Simulator::WeightsOf(const WeightShape& shape, std::span<const ByteView> streams) {
  const size_t key =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(streams[0].data()), streams[0].size()});
  for (auto [entry, end] = filters_.equal_range(key); entry != end; ++entry) {
    const DecodedFilter& filter = entry->second;
    if (filter.shape == shape && std::ranges::equal(filter.streams, streams, std::ranges::equal)) return filter.weights;
  }
  DecodedFilter filter{shape};
  for (const ByteView stream : streams) filter.streams.emplace_back(stream.begin(), stream.end());
  try {
    filter.weights = DecodeFilter(accelerator_, shape, streams);
  } catch (const InputError& error) {
    throw Fault(Rule::kWeights, "{}", error.what());
  }
  return filters_.emplace(key, std::move(filter))->second.weights;
}

void Simulator::Spend(int64_t steps) {
  steps_left_ -= steps;
  Require(steps_left_ >= 0, Rule::kLimit, "the simulation takes too long; a loop may never end");
}

}  // namespace carina::sim
