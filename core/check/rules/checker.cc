#include "core/check/rules/checker.h"

#include <algorithm>
#include <bitset>
#include <deque>
#include <optional>
#include <utility>

#include "core/check/rules/operation_rules.h"
#include "core/check/rules/padding_lanes.h"
#include "core/check/rules/work.h"
#include "core/check/sim/decode.h"
#include "core/check/sim/fault.h"

namespace carina::rules {
namespace {

using isa::Code;
using sim::Fault;
using sim::Operation;
using sim::Require;
using sim::Rule;

void CheckChainMember(const Operation& op, std::span<const Operation> earlier) {
  const auto require = [](bool condition, std::string_view fault) { Require(condition, Rule::kChain, "{}", fault); };
  const int links_read = int{op.ifm.map.chained()} + int{op.ifm2.map.chained()};
  const auto position = static_cast<int>(earlier.size());
  require(links_read == (earlier.empty() ? 0 : 1),
          "it does not read exactly the chaining buffer that was just written");
  if (earlier.empty() && !op.ofm.chained()) return;

  require(op.blockdep == 0, "a member of a chain has a BLOCKDEP other than 0");
  require(!op.permutes(), "a member of a chain transposes or reverses");
  if (op.ofm.chained()) {
    require(position < 3 && op.ofm.region == position, "a chain does not use the buffers 0, 1 and 2 in turn");
    require(op.ofm.bricks, "a chained map is not NHCWB16");
  }
  if (earlier.empty()) {
    require(!op.is_resize() && !op.Is(isa::PoolMode::kNone), "a chain starts with RESIZE or POOL NONE");
    return;
  }
  const Operation& first = earlier.front();
  const sim::Input& link = op.ifm.map.chained() ? op.ifm : op.ifm2;
  require(op.is_elementwise(), "a chain goes on with another operation than ELEMENTWISE");
  require(link.map.region == position - 1 && !link.broadcast && link.map.bricks &&
              link.map.element_bytes == earlier.back().ofm.element_bytes,
          "it does not read the chaining buffer as it was written");
  require(op.shape == first.shape && op.block == first.block && op.micro_block == first.micro_block,
          "the members of a chain differ in shape, block or micro-block");
  require(op.ifm_depth_register == first.ifm_depth_register &&
              op.accumulator_format_register == first.accumulator_format_register,
          "IFM_DEPTH or ACC_FORMAT changes within a chain, whose members run together");
  const auto maps_read = [](const Operation& member) {
    return int{member.ifm.map.in_memory()} + int{member.ifm2.map.in_memory()};
  };
  int maps = maps_read(op);
  for (const Operation& member : earlier) maps += maps_read(member);
  require(maps <= 3, "a chain reads more than three maps from memory");
}

class StreamChecker {
 public:
  explicit StreamChecker(const StreamContext& context)
      : context_(context), accelerator_(*context.accelerator), decoder_(accelerator_) {}

  Footprint Run(const std::vector<isa::Command>& commands) {
    std::vector<bool> is_target(commands.size());
    for (const isa::Command& command : commands) {
      if (command.code == Code::kBranch) is_target[sim::BranchTarget(commands, command)] = true;
    }
    for (size_t i = 0; i < commands.size(); ++i) {
      if (is_target[i]) {
        decoder_.ForgetRegisters();
        loaded_.reset();
      }
      try {
        Take(commands[i]);
      } catch (const Fault& fault) {
        throw fault.At(sim::PlaceOf(commands[i], accelerator_.family()));
      }
    }
    const auto ends = [](const isa::Command& c) {
      return c.code == Code::kStop || (c.code == Code::kBranch && c.parameter == 0);
    };
    Require(!commands.empty() && ends(commands.back()), Rule::kStream, "the stream does not end in STOP");
    return Footprint(std::move(written_));
  }

 private:
  void Take(const isa::Command& command) {
    decoder_.Accept(command);
    if (IsRegister(command.code)) return;
    if (sim::IsOperation(command.code)) return Issue(decoder_.Issue(command), command.word);
    Require(!chain_ || command.code == Code::kDmaWait, Rule::kChain, "it interrupts a chain");
    switch (command.code) {
      case Code::kDmaStart:
        return Start(decoder_.StartTransfer(), command.word);
      case Code::kDmaWait:
        while (transfers_.size() > command.parameter) transfers_.pop_front();
        return;
      case Code::kKernelWait:
        while (tasks_.size() > command.parameter) tasks_.pop_front();
        return;
      case Code::kBranch:
        Require(tasks_.empty(), Rule::kKernelWait, "operations are in flight at a branch");
        Require(transfers_.empty(), Rule::kDmaWait, "transfers are in flight at a branch");
        return;
      case Code::kStop:
        Require(!last_ || last_->has_output, Rule::kBlock, "the last operation leaves its accumulators");
        return lanes_.RequireNoneIn(Footprint(context_.lasting), "a tensor that outlives the stream lies in");
      default:
        Require(command.code != Code::kIrq, Rule::kStream, "the stream raises an interrupt");
    }
  }

  void Issue(const Operation& op, uint32_t word) {
    CheckOperation(op, accelerator_);
    CheckChainMember(op, chain_ ? std::span(chain_->members) : std::span<Operation>());
    if (!chain_) CheckBlock(op, accelerator_);
    CheckAccumulators(op);
    CheckTable(op);
    last_ = op;

    Task task = TaskOf(op, word, accelerator_);
    CheckBounds(task);
    lanes_.RequireNoneIn(task.reads, "it reads");
    RequireNoTransferConflict(task);
    if (chain_) {
      chain_->members.push_back(op);
      chain_->reads.Add(task.reads);
      chain_->writes = std::move(task.writes);
      task = *std::exchange(chain_, std::nullopt);
    }
    if (op.ofm.chained()) {
      chain_ = std::move(task);
      return;
    }

    CheckSelfOverlap(task);
    if (!tasks_.empty()) {
      if (const auto bytes = tasks_.back().writes.Meet(task.coefficients)) {
        throw Fault(Rule::kKernelWait, "its weights or scales at {} are still being written", StartOf(*bytes));
      }
      CheckBlockdep(tasks_.back(), task, accelerator_);
    }
    lanes_.Write(op.ofm, task.writes);
    NoteWrites(task);
    tasks_.push_back(std::move(task));
    if (tasks_.size() > 2) tasks_.pop_front();
  }

  void Start(const sim::Transfer& transfer, uint32_t word) {
    CheckTransfer(transfer, accelerator_);
    Access access = AccessOf(transfer, word, accelerator_);
    CheckBounds(access);
    for (const Task& task : tasks_) {
      if (const auto bytes = task.Conflict(access)) {
        throw Fault(Rule::kKernelWait, "the operation at word {} may still be using {}", task.word, StartOf(*bytes));
      }
    }
    RequireNoTransferConflict(access);
    if (transfer.destination.internal) {
      lanes_.RequireNoneIn(access.reads, "it loads a table from");
      const Range bytes = access.writes.extents().front().bytes;
      for (int64_t byte = bytes.begin; byte < bytes.end; ++byte) loaded_.set(byte);
    } else {
      lanes_.Copy(transfer, access.writes);
    }
    NoteWrites(access);
    transfers_.push_back(std::move(access));
  }

  void RequireNoTransferConflict(const Access& access) const {
    for (const Access& transfer : transfers_) {
      if (const auto bytes = transfer.Conflict(access)) {
        throw Fault(Rule::kDmaWait, "the transfer at word {} may still be using {}", transfer.word, StartOf(*bytes));
      }
    }
  }

  void CheckAccumulators(const Operation& op) const {
    const bool keeps = op.accumulator_input == isa::u85::AccumulatorInput::kKeep;
    Require(
        keeps == (last_ && !last_->has_output), Rule::kBlock, "{}",
        keeps ? "it keeps accumulators that no operation has left" : "it drops the accumulators that were just left");
    Require(!keeps || (op.shape == last_->shape && op.block.height == last_->block.height &&
                       op.block.width == last_->block.width && op.micro_block == last_->micro_block &&
                       op.accumulator_bits == last_->accumulator_bits),
            Rule::kBlock, "it keeps accumulators of another shape, block or width");
  }

  void CheckTable(const Operation& op) {
    const Range table = op.output.table;
    if (table.empty()) {
      if (!accelerator_.shram.tables_share_buffers()) return;
      loaded_.reset();
      Require(op.blockdep == 0 || !last_ || last_->output.table.empty(), Rule::kLut,
              "it may overwrite the table of the previous operation, as its BLOCKDEP is not 0");
      return;
    }
    Require(table.end <= isa::kTableMemoryBytes && table.begin % table.size() == 0, Rule::kLut,
            "its table of {} bytes cannot lie at byte {} of table memory", table.size(), table.begin);
    for (int64_t byte = table.begin; byte < table.end; ++byte) {
      Require(loaded_[byte], Rule::kLut, "byte {} of table memory holds no table", byte);
    }
  }

  void CheckBounds(const Access& access) const {
    for (const Footprint* footprint : {&access.reads, &access.writes}) {
      for (const auto& [region, bytes] : footprint->extents()) {
        if (region == kTableRegion) continue;
        Require(bytes.begin >= 0 && bytes.end <= context_.region_bytes[region], Rule::kOverlap,
                "it touches bytes {} to {} of region {}, which has {}", bytes.begin, bytes.end, region,
                context_.region_bytes[region]);
        Require(footprint == &access.reads || region != isa::kConstantRegion, Rule::kOverlap,
                "it writes to the constants");
      }
    }
  }

  void NoteWrites(const Access& access) {
    // To keep every piece of large interleaved writes would take many times the memory of the map itself. Counting the
    // gaps as written too can only make the check stricter.
    constexpr size_t kMostPiecesKept = 4096;
    const std::vector<sim::Extent>& pieces = access.writes.extents();
    if (pieces.size() > kMostPiecesKept && pieces.front().region == pieces.back().region)
      return written_.push_back({pieces.front().region, {pieces.front().bytes.begin, pieces.back().bytes.end}});
    written_.insert(written_.end(), pieces.begin(), pieces.end());
  }

  const StreamContext& context_;
  const Accelerator& accelerator_;
  sim::Decoder decoder_;
  std::deque<Task> tasks_;  // In flight, the oldest first.
  std::deque<Access> transfers_;
  std::optional<Task> chain_;  // Whose last member is yet to come.
  std::optional<Operation> last_;
  std::bitset<isa::kTableMemoryBytes> loaded_;
  PaddingLanes lanes_;
  std::vector<sim::Extent> written_;
};

}  // namespace

Footprint CheckStream(std::span<const uint32_t> words, const StreamContext& context) {
  Require(std::ssize(words) <= isa::kMaxStreamWords, Rule::kStream, "the stream has 16 MiB or more");
  return StreamChecker(context).Run(sim::DecodeCommands(words));
}

}  // namespace carina::rules
