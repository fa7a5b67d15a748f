// Presets, and a user's file in the same form.

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/config/board.h"
#include "core/config/config.h"
#include "core/formats/firmware/header.h"
#include "tests/client/command_line.h"

namespace carina::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr std::string_view kMine = R"([Board.mine]
accelerator = u55-64
system_config = Slow
cpu = Cortex M85
cpu_clock = 250 MHz
sram_size = 300K
flash_size = 1.5 MiB

[System_Config.Slow]
inherit = Ethos_U55_Deep_Embedded
core_clock = 125 MHz
)";

ResolvedTarget ResolveFile(std::string text) {
  return ResolveTarget({.board = "b.ini", .config_files = {{"b.ini", std::move(text)}}});
}

TEST(Presets, EachGivesItsCoreItsMemoriesAndItsSource) {
  for (const Board& board : Boards()) {
    const ResolvedTarget resolved = ResolveTarget({.board = board.name});
    EXPECT_TRUE(resolved.cpu.core.starts_with("cortex-") && resolved.cpu.clock_hz > 0) << board.name;
    EXPECT_TRUE(resolved.sram_size_bytes && resolved.flash_size_bytes) << board.name;
    EXPECT_FALSE(board.source.empty() || board.description.empty()) << board.name;
    EXPECT_EQ(board.file, board.name + ".ini");
  }
}

TEST(BoardFile, GivesEveryFigure) {
  const ResolvedTarget mine = ResolveFile(std::string(kMine));
  EXPECT_EQ(mine.target.accelerator->name, "ethos-u55-64");
  EXPECT_EQ(mine.target.core_clock_hz, 125e6);
  EXPECT_EQ(mine.cpu.core, "cortex-m85");
  EXPECT_EQ(mine.cpu.clock_hz, 250e6);
  EXPECT_EQ(mine.sram_size_bytes, 300 << 10);
  EXPECT_EQ(mine.flash_size_bytes, 3 << 19);
}

TEST(BoardFile, MayInheritAPreset) {
  const ResolvedTarget mine = ResolveFile("[Board.mine]\ninherit = himax-we2\nsram_size = 1M\n");
  EXPECT_EQ(mine.system_config, "Himax_WE2");
  EXPECT_EQ(mine.sram_size_bytes, 1 << 20);
  EXPECT_EQ(mine.flash_size_bytes, 16 << 20);
}

TEST(BoardFile, CountsAsAConfigFileAndYieldsToAnother) {
  const ConfigFile mine{"b.ini", std::string(kMine)};
  const ConfigFile faster{"c.ini", "[System_Config.Fast]\ninherit = Slow\ncore_clock = 300MHz\n"};
  EXPECT_EQ(ResolveTarget({.config_files = {mine}}).target.accelerator->name, "ethos-u55-64");
  EXPECT_EQ(ResolveTarget({.board = "b.ini", .config_files = {mine, faster}}).target.core_clock_hz, 300e6);
}

TEST(BoardFile, ASlipNamesItsPlace) {
  const std::pair<std::string, std::string> slips[] = {
      {"[Board.a]\nsram_size = 1M\n", "b.ini:1: a lacks the key accelerator"},
      {"[Board.a]\naccelerator = u55-129\n", "b.ini:2: accelerator: unknown accelerator"},
      {"[Board.a]\ninherit = himax-we2\nsram_sise = 1M\n",
       "b.ini:3: unknown key 'sram_sise'; did you mean 'sram_size'"},
      {"[Board.a]\ninherit = himax-we2\ncpu = cortex-m58\n", "b.ini:3: cpu: 'cortex-m58' is unknown"},
      {"[Board.a]\ninherit = himax-we2\ncpu_clock = 400\n", "b.ini:3: cpu_clock: 400 Hz"},
      {"[Board.a]\ninherit = himax-we2\ncore_clock = 1GHz\n", "core_clock belongs in a [System_Config.NAME]"},
      {"[Board.a]\ninherit = himax-we2\nmemory_mode = Shared\n", "b.ini:3: memory_mode: unknown memory mode"},
      {"[Board.a]\naccelerator = u55-32\ncpu = m55\n", "lacks the key cpu_clock"},
      {"[Board.a]\n[Board.b]\n", "b.ini has 2 [Board.NAME] sections"},
      {"[Memory_Mode.a]\n", "b.ini has 0 [Board.NAME] sections"}};
  for (const auto& slip : slips)
    EXPECT_THAT([&] { ResolveFile(slip.first); }, ThrowsMessage<InputError>(HasSubstr(slip.second))) << slip.first;
}

TEST(Header, ComesInPiecesOfBoundedSize) {
  const Bytes model = ExampleNetwork();
  const HeaderFacts facts{"net", ResolveTarget({}).target};
  std::vector<size_t> sizes;
  std::string text;
  WriteFirmwareHeader(model, facts, [&](std::string_view piece) {
    sizes.push_back(piece.size());
    text += piece;
  });
  EXPECT_GT(sizes.size(), 2U);
  EXPECT_THAT(sizes, ::testing::Each(::testing::Le(64U << 10)));
  EXPECT_THAT(text, HasSubstr(ArrayText("net_model", model, " NET_MODEL_ATTRIBUTES") + "\n#endif\n"));
}

using BoardVerbs = CommandLine;

TEST_F(BoardVerbs, APrintedPresetIsThatPreset) {
  for (const Board& board : Boards()) {
    const std::string saved = Out("carina targets --board " + board.name);
    const ResolvedTarget preset = ResolveTarget({.board = board.name}), file = ResolveFile(saved);
    EXPECT_EQ(std::tie(preset.target.accelerator, preset.target.core_clock_hz, preset.target.mode, preset.target.sram,
                       preset.target.external, preset.sram_budget_bytes, preset.flash_size_bytes),
              std::tie(file.target.accelerator, file.target.core_clock_hz, file.target.mode, file.target.sram,
                       file.target.external, file.sram_budget_bytes, file.flash_size_bytes))
        << board.name;
  }
}

TEST_F(BoardVerbs, TakeAFileAndSayWhetherAModelFits) {
  Write("boards/mine.ini", kMine);
  Write("boards/tiny.ini", "[Board.tiny]\ninherit = himax-we2\nflash_size = 10K\n");
  Write("boards/models.txt", "../m.tflite --board mine.ini --max-cpu-ops 0\n");
  EXPECT_THAT(Out("carina compile m.tflite -o npu.tflite --board boards/mine.ini"),
              AllOf(HasSubstr("ethos-u55-64 at 125 MHz"), HasSubstr("of 300 KiB")));
  EXPECT_THAT(Out("carina inspect npu.tflite --board boards/mine.ini"), HasSubstr("it will run on boards/mine.ini"));
  const std::string verify = "carina verify m.tflite npu.tflite --inferences 1 --board ";
  EXPECT_THAT(Out(verify + "boards/mine.ini"), HasSubstr("It will run on boards/mine.ini"));
  const Outcome too_large = Shell(verify + "boards/tiny.ini");
  EXPECT_EQ(too_large.status, 1);
  EXPECT_THAT(too_large.err, HasSubstr("bytes of flash, and the board has 10240"));
  EXPECT_THAT(too_large.out, ::testing::Not(HasSubstr("Verified")));
  EXPECT_THAT(Out("carina sweep m.tflite --board boards/tiny.ini,boards/mine.ini --max-sram 1M"),
              HasSubstr("Smallest that fits: boards/mine.ini"));
  Out("carina batch boards/models.txt --board boards/tiny.ini");
  EXPECT_EQ(Shell("carina compile m.tflite --json --board boards/tiny.ini").status, 3);
  EXPECT_EQ(Shell("carina compile m.tflite -o boards/mine.ini --board boards/mine.ini").status, 2);
}

TEST_F(BoardVerbs, TheHeaderAndInspectGiveTheRegionsAndTheDriversVersion) {
  Out("carina compile m.tflite -o a.tflite --header a.h --board renesas-ra8p1");
  EXPECT_THAT(Read("a.h"),
              AllOf(HasSubstr("A_MEMORY_MODE \"Shared_Sram\""), HasSubstr("A_MODEL_MEMORY \"OnChipFlash\""),
                    HasSubstr("A_ARENA_MEMORY \"Sram\""), HasSubstr("A_FAST_SCRATCH_MEMORY \"None\""),
                    HasSubstr("A_ARCHITECTURE_VERSION \"1.0.6\""), HasSubstr("A_CONFIG_WORD 0x00003008u")));
  Out("carina compile m.tflite -o b.tflite --header b.h --board corstone-320");
  EXPECT_THAT(Read("b.h"), AllOf(HasSubstr("B_ARENA_MEMORY \"Dram\""), HasSubstr("B_FAST_SCRATCH_MEMORY \"Sram\"")));
  EXPECT_THAT(Out("carina inspect b.tflite --board corstone-320"),
              AllOf(HasSubstr("Memory mode   Dedicated_Sram_384KB"), HasSubstr("Region 0      constants in Dram"),
                    HasSubstr("Region 1      arena in Dram"), HasSubstr("Region 2      fast scratch in Sram"),
                    HasSubstr("architecture 2.0.0 and config word 0x20000118")));
}

}  // namespace
}  // namespace carina::test
