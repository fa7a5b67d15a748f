#include "core/formats/firmware/arena.h"

#include <gmock/gmock.h>

#include "core/formats/firmware/head_planner.h"
#include "core/formats/firmware/header.h"
#include "core/formats/firmware/kernels.h"
#include "core/formats/tflite/file.h"
#include "tests/support/files.h"

namespace carina {
namespace {

TEST(HeadPlanner, FillsTheLowestGapThatIsFreeForTheWholeLifetime) {
  const std::vector<HeadBuffer> plan = {{32, 0, 0, 2}, {32, 64, 1, 5}, {16, 32, 4, 4}};
  const auto with = [&](std::vector<HeadBuffer> more) {
    more.insert(more.end(), plan.begin(), plan.end());
    return HeadBytes(more);
  };
  EXPECT_EQ(with({{32, {}, 1, 3}}), 96);
  EXPECT_EQ(with({{32, {}, 2, 4}}), 128);
  EXPECT_EQ(with({{64, {}, 3, 3}}), 96);
  EXPECT_EQ(with({{16, {}, 3, 3}, {64, {}, 3, 3}}), 112);
}

// The table holds what the runtime itself made of each case.
TEST(TfliteMicro, NeedsTheArenaAndLacksTheKernelsThatAreStated) {
  const auto rows = test::ReadTable(test::CasesDir() / "tflite-micro.tsv");
  ASSERT_GT(rows.size(), 700);
  for (const auto& row : rows) {
    SCOPED_TRACE(row.at("case"));
    const Bytes file = test::ReadBytes(test::CasesDir() / row.at("case") / "model.tflite");
    const tflite::Model model = tflite::Read(file);
    const std::vector<std::string> missing = KernelsOf(model).missing;
    EXPECT_EQ(missing.empty(), row.at("least_arena") != "-") << testing::PrintToString(missing);
    if (row.at("least_arena") == "-") continue;
    const int64_t least = std::stoll(row.at("least_arena"));
    EXPECT_GE(RuntimeArenaBytes(model), least);
    // The room that a kernel takes while it prepares is only bounded, which shows with a thousand scales.
    EXPECT_LE(RuntimeArenaBytes(model), least + (row.at("case") == "ops/conv_int8_depth_1030" ? 8192 : 1024));
  }
}

TEST(FirmwareHeader, SizesTheTableOfResourceVariables) {
  const auto header = [](const std::string& name) {
    return FirmwareHeader(test::ReadBytes(test::CasesDir() / "ops" / name / "model.tflite"),
                          {.name = "net", .target = {.accelerator = FindAccelerator("ethos-u55-128")}});
  };
  EXPECT_THAT(header("add_int8_basic"), testing::HasSubstr("#define NET_RESOURCE_VARIABLES 0\n"));
  EXPECT_THAT(header("variable_int8_streaming_conv"), testing::HasSubstr("#define NET_RESOURCE_VARIABLES 2\n"));
}

}  // namespace
}  // namespace carina
