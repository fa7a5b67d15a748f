#include "core/schedule/memory/allocator.h"

#include <gtest/gtest.h>

#include <random>

#include "core/base/error.h"
#include "core/schedule/memory/sweep.h"
#include "tests/schedule/memory/problems.h"
#include "tests/support/files.h"

namespace carina {
namespace {

int64_t CheckedSize(const AllocationProblem& problem) {
  const Allocation allocation = Allocate(problem);
  CheckAllocation(problem, allocation);
  EXPECT_GE(allocation.size_bytes, LiveBytesBound(problem));
  return allocation.size_bytes;
}

TEST(Allocate, NeedsNothingForEmptyBuffers) {
  EXPECT_EQ(CheckedSize({}), 0);
  EXPECT_EQ(CheckedSize({{{0, {0, 5}}, {64, {3, 3}}}}), 0);
}

TEST(Allocate, UsesOverlapsInAlternatingDirections) {
  AllocationProblem chain;
  for (int i = 0; i < 20; ++i) {
    chain.buffers.push_back({1024, {i, i + 2}});
    if (i > 0) chain.overlaps.push_back(i % 2 == 1 ? AllowedOverlap{i, i - 1, 960} : AllowedOverlap{i - 1, i, 960});
  }
  EXPECT_EQ(LiveBytesBound(chain), 1024 + 64);
  EXPECT_EQ(CheckedSize(chain), 1024 + 64);
}

TEST(Allocate, ComesWithinOnePercentOfTheBoundOnNetworks) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    const AllocationProblem problem = test::NetworkProblem(seed, seed < 50 ? 40 : 300, seed % 3 == 0);
    EXPECT_LE(CheckedSize(problem), LiveBytesBound(problem) * 101 / 100) << "seed " << seed;
  }
}

TEST(Allocate, KeepsRandomBuffersApartAndAligned) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    AllocationProblem problem;
    for (int i = 0; i < 30; ++i) {
      const int birth = below(20);
      problem.buffers.push_back({16 * below(40), {birth, birth + below(8)}, 16 << (below(3) * 2)});
      const int other = below(i + 1);
      const int64_t bytes = std::min(problem.buffers[i].size_bytes, problem.buffers[other].size_bytes) >> below(2);
      if (other != i)
        problem.overlaps.push_back(below(2) == 0 ? AllowedOverlap{i, other, bytes} : AllowedOverlap{other, i, bytes});
    }
    CheckedSize(problem);
    CheckAllocation(problem, memory::AllocateInOneSweep(problem));
  }
}

TEST(Allocate, TakesVeryManyBuffersThatAreLiveTogether) {
  AllocationProblem problem;
  for (int i = 0; i < 50'000; ++i) problem.buffers.push_back({32, {i, i + 20'000}});
  EXPECT_EQ(CheckedSize(problem), 32 * 20'000);
}

TEST(Allocate, ComesCloseOnChallengingProblems) {
  CARINA_REQUIRE_EXTERNAL("allocation");
  double sum = 0;
  for (char name = 'A'; name <= 'K'; ++name) {
    const auto path = test::ExternalDir() / "allocation" / (std::string(1, name) + ".csv");
    const AllocationProblem problem = test::ReadProblem(path);
    ASSERT_GT(problem.buffers.size(), 100);
    sum += static_cast<double>(CheckedSize(problem)) / (16 << 20);
  }
  EXPECT_LE(sum / 11, 1.10);
}

TEST(CheckAllocation, RefusesWhatTheOverlapDoesNotAllow) {
  const AllocationProblem problem{{{64, {0, 2}}, {64, {1, 3}}}, {{0, 1, 32}}};
  EXPECT_NO_THROW(CheckAllocation(problem, {{0, 32}, 96}));
  EXPECT_NO_THROW(CheckAllocation(problem, {{64, 0}, 128}));
  EXPECT_THROW(CheckAllocation(problem, {{0, 16}, 96}), InternalError);
  EXPECT_THROW(CheckAllocation(problem, {{32, 0}, 96}), InternalError);
  EXPECT_THROW(CheckAllocation(problem, {{0, 40}, 128}), InternalError);
  EXPECT_THROW(CheckAllocation(problem, {{0, 32}, 80}), InternalError);
}

}  // namespace
}  // namespace carina
