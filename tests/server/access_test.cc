#include "server/jobs/access.h"

#include <gmock/gmock.h>

#include "os/files.h"
#include "server/base/machine.h"
#include "tests/programs/process.h"

namespace carina::server {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

TEST(Access, ATokenNamesItsTenant) {
  Access access({.tokens = ParseTokens("tokens", "\uFEFF# Teams\r\n\r\n  audio\tsecret-1  # CI\r\nvision secret-2")});

  EXPECT_EQ(*access.Admit({"Bearer secret-1"}), "audio");
  EXPECT_EQ(*access.Admit({"bearer  secret-2"}), "vision");
  for (const char* header : {"", "Bearer", "Bearer secret", "secret-1"})
    EXPECT_THROW(access.Admit({header}), StatusError);
  EXPECT_THROW(access.Admit({.certificate_name = "audio"}), StatusError);
}

TEST(Access, AFaultyTokenFileIsNamedWithoutItsTokens) {
  for (const char* text : {"a one\nsecret", "a secret\nb secret", "a one\nteam b secret"}) {
    EXPECT_THAT([&] { ParseTokens("tokens", text); },
                ThrowsMessage<InputError>(AllOf(HasSubstr("tokens:2"), Not(HasSubstr("secret")))));
  }
  EXPECT_THROW(ParseTokens("tokens", "# None yet\n"), InputError);
}

TEST(Access, EachTenantHasItsOwnRate) {
  Clock::time_point now = Clock::now();
  Access access({.tokens = ParseTokens("tokens", "a 1\nb 2"), .max_requests_per_second = 10}, [&] { return now; });
  for (int i = 0; i < 10; ++i) access.Admit({"Bearer 1"});

  EXPECT_THAT([&] { access.Admit({"Bearer 1"}); }, ThrowsMessage<StatusError>(HasSubstr("10 requests a second")));
  EXPECT_NO_THROW(access.Admit({"Bearer 2"}));
  now += std::chrono::milliseconds(101);
  EXPECT_NO_THROW(access.Admit({"Bearer 1"}));
  EXPECT_THROW(access.Admit({"Bearer 1"}), StatusError);
}

TEST(Access, OpenCallsAreBounded) {
  Access access({.max_open_calls = 1});
  Access::Admission open = access.Admit({});
  EXPECT_THROW(access.Admit({}), StatusError);
  open = nullptr;
  EXPECT_NO_THROW(access.Admit({}));
}

TEST(Machine, FollowsTheContainersLimits) {
  const test::TempFolder cgroup;
  const Machine host = MeasureMachine(cgroup.path());
  WriteFile(cgroup / "cpu.max", "max 100000\n");
  WriteFile(cgroup / "memory.max", "max\n");
  EXPECT_EQ(MeasureMachine(cgroup.path()).cores, host.cores);
  EXPECT_EQ(MeasureMachine(cgroup.path()).memory_bytes, host.memory_bytes);

  WriteFile(cgroup / "cpu.max", "50000 100000\n");
  WriteFile(cgroup / "memory.max", "268435456\n");
  EXPECT_EQ(MeasureMachine(cgroup.path()).cores, 1);
  EXPECT_EQ(MeasureMachine(cgroup.path()).memory_bytes, 268435456);
}

TEST(Machine, FollowsTheLimitsOfASystemdUnitAndOfItsParents) {
  const test::TempFolder root;
  WriteFile(root / "membership", "4:memory:/old/unit\n0::/system.slice/carina.service\n");
  WriteFile(root / "system.slice/cpu.max", "100000 100000\n");
  WriteFile(root / "system.slice/other.service/memory.max", "1000\n");
  WriteFile(root / "system.slice/carina.service/memory.max", "300000000\n");
  const auto measure = [&] { return MeasureMachine(root.path(), root / "membership"); };
  EXPECT_EQ(measure().cores, 1);
  EXPECT_EQ(measure().memory_bytes, 300000000);
  WriteFile(root / "memory/old/memory.limit_in_bytes", "200000000\n");
  EXPECT_EQ(measure().memory_bytes, 200000000);
}

}  // namespace
}  // namespace carina::server
