#include "core/config/config.h"

#include <gmock/gmock.h>

#include <boost/algorithm/string/replace.hpp>

#include "core/base/error.h"
#include "core/config/board.h"
#include "core/config/built_in.h"
#include "core/config/quantity.h"
#include "tests/support/files.h"

namespace carina {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr std::string_view kBoardFile = R"([System_Config.Mine]
core_clock=400e6
axi0_port=Sram
axi1_port=OffChipFlash
Sram_read_latency=29
OffChipFlash_clock_scale=0.121
[Memory_Mode.Mine]
const_mem_area=Axi1
arena_mem_area=Axi0
cache_mem_area=Axi0
arena_cache_size=24576
)";

std::string Edited(std::string_view from, std::string_view to) {
  return boost::replace_all_copy(std::string(kBoardFile), from, to);
}

ResolvedTarget ResolveTexts(const std::vector<std::string>& texts) {
  TargetRequest request{.system_config = "Mine", .memory_mode = "Mine"};
  for (const std::string& text : texts) request.config_files.push_back({"board.ini", text});
  return ResolveTarget(request);
}

auto ValuesOf(const ResolvedTarget& resolved) {
  const Target& target = resolved.target;
  return std::tuple(target.core_clock_hz, target.mode, target.sram, target.external, resolved.sram_budget_bytes);
}

ConfigFile VendorsFile(const std::string& name) {
  const Bytes bytes = test::ReadBytes(test::ExternalDir() / "configs" / name);
  return {name, {bytes.begin(), bytes.end()}};
}

TEST(Config, ReadsAFileAndAssumesTypicalSpeedsThatItLacks) {
  EXPECT_EQ(ValuesOf(ResolveTexts({std::string(kBoardFile)})),
            std::tuple(400e6, MemoryMode::kSharedSram, Memory{.read_latency = 29, .write_latency = 32},
                       Memory{.kind = MemoryKind::kOffChipFlash, .clock_scale = 0.121, .read_latency = 64}, 24576));
  EXPECT_THAT(ResolveTexts({std::string(kBoardFile)}).assumed,
              testing::ElementsAre("Sram_clock_scale=1", "Sram_write_latency=32", "OffChipFlash_read_latency=64"));
  EXPECT_EQ(ResolveTexts({Edited("axi1_port=OffChipFlash", "axi1_port=Dram")}).target.external,
            (Memory{.kind = MemoryKind::kDram, .clock_scale = 0.46875, .read_latency = 500, .write_latency = 250}));
  EXPECT_EQ(ResolveTexts({Edited("latency=29", "latency=0")}).target.sram.read_latency, 0);
}

TEST(Config, ReadsFilesAsPeopleWriteThem) {
  const std::string clean(kBoardFile);
  std::string utf16 = "\xFF\xFE";
  for (const char letter : Edited("\n", "\r\n")) utf16 += {letter, '\0'};
  const std::vector<std::vector<std::string>> forms = {
      {"# A comment\n" + clean},
      {"\uFEFF" + clean},
      {utf16},
      {Edited("=", ": ")},
      {Edited("\n", "\r")},
      {Edited("\nSram", "\n    Sram")},
      {Edited("OffChipFlash_clock_scale", "OFFCHIPFLASH_Clock_Scale")},
      {Edited("=Sram", "=SRAM ; on chip")},
      {Edited("=Axi1", " = \"Axi1\"")},
      {Edited("24576", "0x6000")},
      {Edited("24576", "24K")},
      {Edited("24576", "24,576")},
      {Edited("0.121", "0,121")},
      {Edited("400e6", "400 MHz")},
      {"[DEFAULT]\ncore_clock=400e6\n" + Edited("core_clock=400e6\n", "")},
      {Edited("axi0_port=Sram", "inherit=System_Config.Base") + "[System_Config.Base]\ncore_clock=1e9\naxi0_port=Sram"},
      {Edited("400e6", "100e6"), "[System_Config.Mine]\ncore_clock=400e6"},
      {clean, clean},
  };
  for (const auto& form : forms) EXPECT_EQ(ValuesOf(ResolveTexts(form)), ValuesOf(ResolveTexts({clean}))) << form[0];
}

TEST(Config, ReadsUtf16InAnyScriptAndEitherByteOrder) {
  // U+4E00 has a zero byte, U+0A0A two line feeds, and the last letter takes two units.
  const std::u16string_view text = u"\uFEFF[Board.плата]\r\ndescription = 一号 \u0A0A \U00020BB7\r\n";
  std::string little_endian, big_endian;
  for (const char16_t unit : text) {
    const auto low = static_cast<char>(unit), high = static_cast<char>(unit >> 8);
    little_endian += {low, high};
    big_endian += {high, low};
  }
  for (const std::string& bytes : {little_endian, big_endian}) {
    const IniSection section = ParseIni({"board.ini", bytes}).at(0);
    EXPECT_EQ(section.name, "Board.плата");
    EXPECT_EQ(section.values.at("description").text, "一号 \u0A0A \U00020BB7");
  }
  const ConfigFile unmarked{"board.ini", little_endian.substr(2)};
  EXPECT_THAT([&] { ParseIni(unmarked); }, ThrowsMessage<InputError>(HasSubstr("save it as UTF-8")));
}

TEST(Config, NamesTheFileLineAndKeyAtFault) {
  const std::vector<std::array<std::string, 3>> cases = {
      {Edited("Sram_read_latency", "Sram_read_latncy"), "board.ini:5", "did you mean 'Sram_read_latency'?"},
      {Edited("400e6", "400"), "board.ini:2: core_clock", "400MHz"},
      {Edited("0.121", "0"), "board.ini:6: OffChipFlash_clock_scale", "share"},
      {Edited("axi0_port=Sram\n", ""), "board.ini:1", "axi0_port"},
      {Edited("=Sram", "=Srom"), "board.ini:3: axi0_port", "did you mean 'Sram'?"},
      {Edited("24576", "24.576"), "board.ini:11: arena_cache_size", "ambiguous"},
      {Edited("24576", "5GiB"), "board.ini:11: arena_cache_size", "can address"},
      {Edited("arena_mem_area=Axi0", "arena_mem_area=Axi1"), "board.ini:9", "must be in Sram or Dram"},
      {Edited("Sram_read_latency=29", "core_clock=1e9"), "board.ini:5", "already set"},
      {Edited("Sram_read_latency=29", "arena_cache_size=1"), "board.ini:5", "belongs in a [Memory_Mode.NAME]"},
      {Edited("Sram_read_latency=29", "inherit=System_Config.None"), "board.ini:5", "not defined"},
      {Edited("24576", "1\ninherit=Memory_Mode.B\n[Memory_Mode.B]\ninherit=Memory_Mode.Mine"), "board.ini:14", "own"},
      {Edited("[Memory_Mode.", "[MemoryMode."), "board.ini:7", "neither"},
      {"", "board.ini", "empty"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { ResolveTexts({each[0]}); },
                ThrowsMessage<InputError>(AllOf(HasSubstr(each[1]), HasSubstr(each[2]))));
  }
}

TEST(Config, IgnoresTheNamesOfSectionsAndPorts) {
  const ResolvedTarget renamed = ResolveTarget({.config_files = {{"a.ini", Edited(".Mine", ".Ethos_U55_Mine")}}});
  std::string swapped = Edited("axi0_port=Sram\naxi1_port", "axi1_port=Sram\naxi0_port");
  swapped += "[Memory_Mode.Swapped]\ninherit=Mine\nconst_mem_area=Axi0\narena_mem_area=Axi1\ncache_mem_area=Axi1";

  EXPECT_EQ(ValuesOf(renamed), ValuesOf(ResolveTexts({std::string(kBoardFile)})));
  EXPECT_EQ(ValuesOf(ResolveTarget({.config_files = {{"a.ini", swapped}}, .memory_mode = "Swapped"})),
            ValuesOf(renamed));
}

TEST(Config, HasVelasDefaults) {
  EXPECT_EQ(ResolveTarget({}).target.accelerator->name, "ethos-u55-256");
  EXPECT_EQ(ResolveTarget({}).system_config, "Ethos_U55_High_End_Embedded");
  EXPECT_EQ(ResolveTarget({}).sram_budget_bytes, std::nullopt);
  EXPECT_EQ(ResolveTarget({.accelerator = "u65-512"}).system_config, "Ethos_U65_Client_Server");
  EXPECT_EQ(ResolveTarget({.accelerator = "Ethos_U85_256"}).sram_budget_bytes, 393216);
  EXPECT_EQ(ResolveTarget({.memory_mode = "Sram_Only"}).target.mode, MemoryMode::kSramOnly);
}

TEST(Config, SuggestsNames) {
  EXPECT_THAT([] { ResolveTarget({.accelerator = "ethos-u55-129"}); },
              ThrowsMessage<InputError>(HasSubstr("'ethos-u55-128'?")));
  EXPECT_THAT([] { ResolveTarget({.memory_mode = "SharedSram"}); },
              ThrowsMessage<InputError>(HasSubstr("'Shared_Sram'?")));
  EXPECT_THAT([] { ResolveTarget({.board = "nxp-imx39"}); }, ThrowsMessage<InputError>(HasSubstr("'nxp-imx93'?")));
}

TEST(Config, OptionsOverrideABoard) {
  for (const Board& board : Boards()) {
    const ResolvedTarget resolved = ResolveTarget({.board = board.name, .arena_cache_bytes = 4096});
    EXPECT_EQ(resolved.target.accelerator->name, board.accelerator);
    EXPECT_EQ(resolved.sram_budget_bytes, 4096);
    EXPECT_THAT(resolved.assumed, testing::IsEmpty());
  }
}

TEST(Config, AFileOverridesABoard) {
  const ConfigFile slower{"board.ini", Edited("400e6", "100e6")};
  EXPECT_EQ(ResolveTarget({.board = "openmv-hp", .config_files = {slower}}).target.core_clock_hz, 100e6);
}

TEST(Config, ABoardsSramBoundsEveryModeAndBudget) {
  EXPECT_EQ(ResolveTarget({.board = "nxp-imx93"}).sram_budget_bytes, 96 << 10);
  EXPECT_EQ(ResolveTarget({.board = "nxp-imx93", .arena_cache_bytes = 384 << 10}).sram_budget_bytes, 96 << 10);
  EXPECT_EQ(ResolveTarget({.board = "nxp-imx93", .memory_mode = "Dedicated_Sram_512KB"}).sram_budget_bytes, 96 << 10);
  EXPECT_EQ(ResolveTarget({.board = "nxp-imx93", .sram_size_bytes = 1 << 19}).sram_budget_bytes, 1 << 19);
  EXPECT_EQ(ResolveTarget({.board = "arm-reference-u55", .memory_mode = "Sram_Only"}).sram_size_bytes, 2 << 20);
  EXPECT_EQ(ResolveTarget({.board = "openmv-he"}).flash_size_bytes, 1 << 20);
}

TEST(Config, BuiltInFiguresEqualTheVendorsFiles) {
  CARINA_REQUIRE_EXTERNAL("configs");
  const std::vector<ConfigFile> files = {VendorsFile("arm.ini"), VendorsFile("alif_ensemble.ini")};
  std::vector<std::string> names = Sections(std::array{ArmConfig()}).Names(SectionKind::kSystemConfig);
  names.insert(names.end(), {"RTSS_HP_SRAM_MRAM", "RTSS_HP_SRAM_OSPI", "RTSS_HE_SRAM_MRAM", "Ethos_U85_SRAM_MRAM"});
  for (const std::string& name : names) {
    EXPECT_EQ(ValuesOf(ResolveTarget({.system_config = name})),
              ValuesOf(ResolveTarget({.config_files = files, .system_config = name})))
        << name;
  }
}

TEST(Config, LoadsEveryVendorsFile) {
  CARINA_REQUIRE_EXTERNAL("configs");
  for (const char* file : {"arm.ini", "alif_ensemble.ini", "ambiq.ini", "openmv.ini"}) {
    const std::vector<ConfigFile> files = {VendorsFile(file)};
    for (const std::string& name : Sections(files).Names(SectionKind::kSystemConfig)) {
      EXPECT_GE(ResolveTarget({.config_files = files, .system_config = name}).target.core_clock_hz, 160e6);
    }
  }
}

TEST(Quantity, ParsesUnitsAndRefusesWhatIsAmbiguous) {
  EXPECT_EQ(ParseBytes("1.5 MiB"), 1572864);
  EXPECT_EQ(ParseBytes("0xAB"), 171);
  EXPECT_DOUBLE_EQ(ParseSeconds("2,5ms"), 0.0025);
  for (const char* text : {"", "-1", "1,500MiB", "1.5", "65536,131072", "nan", "1e30", "12 apples"}) {
    EXPECT_THROW(ParseBytes(text), InputError) << text;
  }
  EXPECT_THROW(ParseSeconds("5"), InputError);
}

TEST(Quantity, Formats) {
  EXPECT_EQ(FormatBytes(38400), "37.5 KiB");
  EXPECT_EQ(FormatSeconds(0.005126), "5.13 ms");
  EXPECT_EQ(FormatCount(-123456), "-123,456");
}

}  // namespace
}  // namespace carina
