// The verifier is worth what it catches. Each test damages a sound schedule in one place.

#include <gmock/gmock.h>

#include <algorithm>

#include "core/base/error.h"
#include "tests/schedule/scheduler/programs.h"

namespace carina::test {
namespace {

using testing::HasSubstr;

npu::Program Residual() {
  ProgramBuilder b;
  const npu::BufferId x = b.Input({32, 32, 16});
  return b.Finish({b.Add(x, b.Conv(b.Conv(x, 64, 3), 16, 3))});
}

class DamagedSchedule : public testing::Test {
 protected:
  std::string Verdict(const Schedule& schedule) const {
    try {
      Verify(schedule, scheduled_.program());
      return "sound";
    } catch (const InternalError& error) {
      return error.what();
    }
  }

  const Scheduled& scheduled() const { return scheduled_; }

 private:
  Scheduled scheduled_{Residual(), "ethos-u55-128", "Shared_Sram"};
};

TEST_F(DamagedSchedule, TooSmallAnArena) {
  Schedule schedule = scheduled().Fastest();
  ASSERT_EQ(Verdict(schedule), "sound");
  schedule.arena_bytes -= 16;
  EXPECT_THAT(Verdict(schedule), HasSubstr("outside region"));
}

TEST_F(DamagedSchedule, AMissingLoad) {
  Schedule schedule = scheduled().Fastest();
  std::vector<Command>& commands = schedule.runs[0].commands;
  commands.erase(std::ranges::find_if(commands, &Command::is_load));
  EXPECT_THAT(Verdict(schedule), HasSubstr("does not find the constants"));
}

TEST_F(DamagedSchedule, ALoadOntoALiveMap) {
  Schedule schedule = scheduled().Fastest();
  const int64_t input = schedule.storage[0].offset;
  const Dma stray{{Region::kConstants, {0, 16}}, {Region::kArena, {input, input + 16}}};
  schedule.runs[0].commands.insert(schedule.runs[0].commands.begin(), {.work = stray, .is_load = true});
  EXPECT_THAT(Verdict(schedule), HasSubstr("of buffer 0 are not in memory"));
}

TEST_F(DamagedSchedule, AStripeBeforeItsInput) {
  Schedule schedule = scheduled().Smallest();
  ASSERT_EQ(Verdict(schedule), "sound");
  std::vector<Command>& commands = schedule.runs[0].commands;
  const auto reader = std::ranges::find_if(commands, [](const Command& one) { return one.step == 1 && !one.is_load; });
  std::iter_swap(reader, reader - 1);
  EXPECT_THAT(Verdict(schedule), HasSubstr("of buffer 1 are not in memory"));
}

TEST_F(DamagedSchedule, AMissingStripe) {
  Schedule schedule = scheduled().Smallest();
  schedule.runs[0].commands.pop_back();
  EXPECT_THAT(Verdict(schedule), HasSubstr("step 2 makes"));
}

TEST_F(DamagedSchedule, AKernelWithAnotherAddress) {
  Schedule schedule = scheduled().Smallest();
  std::get<Kernel>(schedule.runs[0].commands.back().work).output.base += 16;
  EXPECT_THAT(Verdict(schedule), HasSubstr("misses one of its maps"));
}

}  // namespace
}  // namespace carina::test
