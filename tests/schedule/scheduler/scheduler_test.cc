#include <gmock/gmock.h>

#include <algorithm>

#include "tests/schedule/scheduler/programs.h"

namespace carina::test {
namespace {

constexpr int64_t kKiB = 1024;

int64_t LoadedBytes(const Schedule& schedule) {
  int64_t bytes = 0;
  for (const Run& run : schedule.runs) {
    for (const Command& command : run.commands)
      bytes += command.is_load ? std::get<Dma>(command.work).source.bytes.size() : 0;
  }
  return bytes;
}

std::vector<Price> PricesOf(const Scheduled& scheduled) {
  std::vector<Price> prices;
  for (const Scheduler::Candidate& candidate : scheduled.scheduler().candidates()) prices.push_back(candidate.price);
  return prices;
}

// Its middle map takes 256 KiB, and its ends 32 KiB each.
npu::Program Bulge() {
  ProgramBuilder b;
  return b.Finish({b.Conv(b.Conv(b.Input({64, 64, 8}), 64), 8, 3)});
}

TEST(Scheduler, KeepsOnlySomeRowsOfAMapInsideACascade) {
  const Schedule schedule = Scheduled(Bulge(), "ethos-u55-128", "Shared_Sram").Smallest();
  EXPECT_EQ(schedule.storage[1].ring_rows, 3);
  // The result also grows over the input.
  EXPECT_LT(schedule.arena_bytes, 48 * kKiB);
}

TEST(Scheduler, DoesWithoutEachFreedomThatIsTakenAway) {
  const auto with = [](Freedoms freedoms) { return Scheduled(Bulge(), "ethos-u55-128", "Shared_Sram", {freedoms}); };
  EXPECT_EQ(with({.cascades = false}).Smallest().arena_bytes, 288 * kKiB);
  EXPECT_GT(with({.in_place = false}).Smallest().arena_bytes, 64 * kKiB);
  EXPECT_EQ(LoadedBytes(with({.prefetches = false}).Fastest()), 0);
  EXPECT_GT(LoadedBytes(with({}).Fastest()), 0);
}

TEST(Scheduler, PutsEverythingIntoTheFarMemoryIfThereIsNoSram) {
  const Scheduled scheduled(Bulge(), "ethos-u85-256", "Dedicated_Sram");
  const Schedule schedule = scheduled.Fastest(0);
  EXPECT_EQ(schedule.fast_bytes, 0);
  EXPECT_THAT(schedule.storage, testing::Each(testing::Field(&Storage::region, Region::kArena)));
  // The copies for staging stand for their ports, and take no bytes and no commands.
  EXPECT_EQ(schedule.arena_bytes, 288 * kKiB);
  EXPECT_EQ(schedule.runs.at(0).commands.size(), 2);
}

TEST(Scheduler, SendsTheMapToTheFarMemoryThatLosesLeastThere) {
  ProgramBuilder b;
  const npu::BufferId idle = b.Conv(b.Input({32, 32, 4}), 48);
  npu::BufferId busy = b.Conv(idle, 48);
  const npu::BufferId first_busy = busy;
  for (int k = 0; k < 8; ++k) busy = b.Conv(busy, 48);
  // Two of these maps of 48 KiB fit, and three do not.
  const Scheduled scheduled(b.Finish({b.Add(idle, busy)}), "ethos-u65-256", "Dedicated_Sram", {{.cascades = false}});
  const Schedule schedule = scheduled.Fastest(128 * kKiB);
  EXPECT_EQ(schedule.storage[Index(idle)].region, Region::kArena);
  EXPECT_EQ(schedule.storage[Index(first_busy)].region, Region::kFast);
}

TEST(Scheduler, FetchesSharedWeightsOnce) {
  ProgramBuilder b;
  npu::BufferId x = b.Conv(b.Input({1, 1, 128}), 128);
  for (int k = 0; k < 11; ++k) x = b.ConvLike(0, b.Add(x, x));
  const Schedule schedule = Scheduled(b.Finish({x}), "ethos-u55-128", "Shared_Sram").Fastest();
  EXPECT_EQ(LoadedBytes(schedule), schedule.constant_bytes);
  EXPECT_LT(schedule.arena_bytes, schedule.constant_bytes + kKiB);
}

TEST(Scheduler, SlicesWeightsThatDoNotFit) {
  ProgramBuilder b;
  const Scheduled scheduled(b.Finish({b.Conv(b.Input({16, 16, 64}), 256, 3)}), "ethos-u55-256", "Shared_Sram");
  // The maps take 80 KiB.
  const Schedule schedule = scheduled.Fastest(150 * kKiB);
  EXPECT_GT(schedule.constant_bytes, 100 * kKiB);
  EXPECT_GT(schedule.constants[0].slices.size(), 3);
  EXPECT_GT(LoadedBytes(schedule), schedule.constant_bytes / 2);
}

TEST(Scheduler, TakesTheItemsOfABatchAsOneLayer) {
  const auto choices_and_sram = [](int64_t items) {
    ProgramBuilder b;
    const npu::Program program = b.Finish({b.Conv(b.BatchConv(b.Input({8 * items, 8, 4}), items, 64), 4)});
    const Target target{FindAccelerator("ethos-u55-128")};
    const Machine machine(target);
    const Usage usage(program, target.mode, {});
    Executor executor;
    size_t cascades = 0;
    for (const std::vector<Choice>& ending : ListChoices(usage, Tiler(usage, machine), machine, executor))
      cascades += ending.size() - 1;
    return std::pair(cascades, Scheduled(program, "ethos-u55-128", "Shared_Sram").Smallest().arena_bytes);
  };
  const auto [few_choices, little_sram] = choices_and_sram(10);
  const auto [many_choices, more_sram] = choices_and_sram(100);
  EXPECT_LE(many_choices, 2 * few_choices);
  // One cascade takes in all the items, so the 400 KiB between the layers never exist.
  EXPECT_LT(more_sram, 40 * kKiB);
  EXPECT_LT(little_sram, more_sram);
}

struct System {
  const char *accelerator, *memory_mode;
};

class RandomPrograms : public testing::TestWithParam<System> {
 protected:
  static Scheduled Of(uint32_t seed, const ScheduleOptions& options = {}, int threads = 1) {
    return {RandomProgram(seed), GetParam().accelerator, GetParam().memory_mode, options, threads};
  }
};
INSTANTIATE_TEST_SUITE_P(, RandomPrograms,
                         testing::Values(System{"ethos-u55-32", "Sram_Only"}, System{"ethos-u55-128", "Shared_Sram"},
                                         System{"ethos-u65-512", "Dedicated_Sram"},
                                         System{"ethos-u85-256", "Dedicated_Sram"},
                                         System{"ethos-u85-1024", "Shared_Sram"}),
                         [](const auto& info) { return std::to_string(info.index); });

TEST_P(RandomPrograms, EveryCandidateIsSoundAndHasItsPrice) {
  for (uint32_t seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE(seed);
    const Scheduled scheduled = Of(seed);
    for (size_t k = 0; k < scheduled.scheduler().candidates().size(); ++k) {
      const Schedule schedule = scheduled.ScheduleOf(k);
      EXPECT_NO_THROW(Verify(schedule, scheduled.program()));
      EXPECT_EQ(PriceOf(schedule, scheduled.scheduler().machine()), scheduled.scheduler().candidates()[k].price);
    }
  }
}

TEST_P(RandomPrograms, TheCandidatesDoNotDependOnTheThreads) {
  for (uint32_t seed = 41; seed <= 46; ++seed) EXPECT_EQ(PricesOf(Of(seed)), PricesOf(Of(seed, {}, 4))) << seed;
}

TEST_P(RandomPrograms, ABudgetLeavesOutOnlyCandidatesThatItCouldNotHave) {
  for (uint32_t seed = 47; seed <= 52; ++seed) {
    const Scheduled all = Of(seed);
    for (const int64_t budget : {int64_t{0}, 20 * kKiB, 64 * kKiB, 100 * kKiB}) {
      const std::vector<Price> some = PricesOf(Of(seed, {.dedicated_bytes = budget}));
      for (size_t k = 0; k < all.scheduler().candidates().size(); ++k) {
        const Scheduler::Candidate& candidate = all.scheduler().candidates()[k];
        EXPECT_TRUE(k < some.size() ? some[k] == candidate.price : candidate.budget_bytes > budget) << seed;
      }
    }
  }
}

}  // namespace
}  // namespace carina::test
