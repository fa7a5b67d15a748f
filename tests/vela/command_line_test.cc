// The command lines of the build systems that call Vela, and what they read afterwards.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>

#include "core/emit/artifact/payload.h"
#include "core/formats/tflite/builder.h"
#include "core/formats/tflite/file.h"
#include "os/files.h"
#include "tests/programs/servers.h"
#include "tests/support/files.h"

namespace carina {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;
using Row = std::map<std::string, std::string>;

// A shared-SRAM system under each name that the vendors' files use.
std::string BoardConfig() {
  std::string text =
      "[Memory_Mode.My_Mem_Mode_Parent]\nconst_mem_area=Axi1\narena_mem_area=Axi0\ncache_mem_area=Axi0\n";
  for (const char* name : {"My_Sys_Cfg", "RTSS_HE_SRAM_MRAM", "RTSS_HP_SRAM_OSPI"}) {
    text += fmt::format(
        "[System_Config.{}]\ncore_clock=400e6\naxi0_port=Sram\naxi1_port=OffChipFlash\nSram_clock_scale=1.0\n"
        "OffChipFlash_clock_scale=0.015625\n",
        name);
  }
  return text;
}

class Vela : public testing::Test {
 protected:
  Vela() {
    tflite::ModelBuilder b;
    const int conv = b.Conv(b.Input({1, 9, 8, 3}), 8, {3, 3});
    b[conv].name = "=stem, \"first\"";
    WriteFile(folder_ / "net.v2.tflite", TextOf(b.Finish({b.Pool("MAX_POOL_2D", conv, {2, 2, 2, 2})})));
    WriteFile(folder_ / "cfg/vela.ini", BoardConfig());
  }

  // MODEL stands for the network. Returns the exit status.
  int Run(const std::string& words, const std::string& environment = "") {
    const test::Outcome outcome = test::RunShell(
        "env " + environment + " carina-vela " + boost::replace_all_copy(words, "MODEL", "net.v2.tflite"), folder_);
    output_ = outcome.out;
    errors_ = outcome.err;
    return outcome.status;
  }

  std::string Text(const std::string& path) const { return ReadFile(folder_ / path); }

  // Runs a command that must succeed, checks the artifact's accelerator, and gives the summary's row.
  Row Compile(const std::string& words, const std::string& folder, const std::string& accelerator,
              const std::string& system) {
    EXPECT_EQ(Run(words), 0) << errors_;
    const Bytes artifact = test::ReadBytes(folder_ / folder / "net.v2_vela.tflite");
    const tflite::Subgraph main = tflite::Read(artifact).subgraphs[0];
    EXPECT_EQ(AcceleratorOfPayload(main.tensors[main.operators.at(0).inputs.at(0)].data), FindAccelerator(accelerator));
    std::vector<std::string> cells;
    boost::split(cells, boost::replace_all_copy(Text(folder + "/net.v2_summary_" + system + ".csv"), "\r\n", ","),
                 boost::is_any_of(","));
    EXPECT_EQ(cells.size(), 2 * 52 + 1);
    Row row;
    for (size_t k = 0; k < 52; ++k) row[cells.at(k)] = cells.at(52 + k);
    return row;
  }

  test::TempFolder temporary_;
  fs::path folder_ = temporary_.path();
  std::string output_, errors_;
};

TEST_F(Vela, ServesTheEvaluationKit) {
  Row row = Compile(
      "MODEL --accelerator-config=ethos-u55-128 --optimise Performance --config cfg/vela.ini --memory-mode=Shared_Sram "
      "--system-config=Ethos_U55_High_End_Embedded --output-dir=DIR --arena-cache-size=2097152",
      "DIR", "ethos-u55-128", "Ethos_U55_High_End_Embedded");
  EXPECT_EQ(row["arena_cache_size"], "2048.0");
  EXPECT_THAT(output_, Not(HasSubstr("Warning")));
}

TEST_F(Vela, ServesOpenMv) {
  const std::string config = " --config " + (folder_ / "cfg/vela.ini").string();
  Row row = Compile(
      "--system-config RTSS_HP_SRAM_OSPI --accelerator-config ethos-u55-256 --memory-mode Shared_Sram "
      "--optimise Performance --output-dir DIR" +
          config + config + " MODEL",
      "DIR", "ethos-u55-256", "RTSS_HP_SRAM_OSPI");
  EXPECT_EQ(row["network"], "net.v2");
  EXPECT_EQ(row["accelerator_configuration"], "Ethos_U55_256");
  EXPECT_EQ(row["system_config"], "RTSS_HP_SRAM_OSPI");
  EXPECT_EQ(row["memory_mode"], "Shared_Sram");
  EXPECT_EQ(row["core_clock"], "400000000.0");
  EXPECT_GT(std::stod(row["sram_memory_used"]), 0.2);
  EXPECT_GT(std::stod(row["off_chip_flash_memory_used"]), 0.2);
  EXPECT_DOUBLE_EQ(std::stod(row["inference_time"]), std::stod(row["cycles_total"]) / 400e6);
  EXPECT_DOUBLE_EQ(std::stod(row["inferences_per_second"]) * std::stod(row["inference_time"]), 1);
}

TEST_F(Vela, ServesMlia) {
  Row row = Compile(
      "--output-dir DIR --tensor-allocator HillClimb --cpu-tensor-alignment 16 --accelerator-config ethos-u55-256 "
      "--system-config Ethos_U55_High_End_Embedded --memory-mode Sram_Only --max-block-dependency 3 "
      "--optimise Performance MODEL --config cfg/vela.ini --verbose-performance",
      "DIR", "ethos-u55-256", "Ethos_U55_High_End_Embedded");
  EXPECT_EQ(row["batch_size"], "1");
  EXPECT_EQ(row["weights_storage_area"], "On-chip Flash");
  EXPECT_EQ(row["cycles_dram_access"], "0");
  for (const char* column : {"cycles_npu", "cycles_sram_access", "on_chip_flash_memory_used"})
    EXPECT_GT(std::stod(row[column]), 0);
  EXPECT_THAT(Text("DIR/net.v2_per-layer.csv"),
              AllOf(HasSubstr("Name\nConv2D,Conv2D,NPU,"), HasSubstr(",\"'=stem, \"\"first\"\"\"\n")));
}

TEST_F(Vela, ServesZephyrAndTfliteMicro) {
  Compile(
      "MODEL --output-dir . --accelerator-config ethos-u55-128 --system-config Ethos_U55_High_End_Embedded "
      "--memory-mode Shared_Sram",
      ".", "ethos-u55-128", "Ethos_U55_High_End_Embedded");
  Compile("--accelerator-config=ethos-u55-256 MODEL --output-dir DIR", "DIR", "ethos-u55-256",
          "Ethos_U55_High_End_Embedded");
  EXPECT_THAT(output_, HasSubstr("Warning: No memory mode specified. Using a default of Shared_Sram."));
  EXPECT_THAT(output_, HasSubstr("\nAccelerator configuration               Ethos_U55_256\n"));
  EXPECT_THAT(output_, HasSubstr("\nCPU operators = 0 (0.0%)\n"));
}

TEST_F(Vela, ServesHimax) {
  Row row = Compile(
      "--accelerator-config ethos-u55-64 --config cfg/vela.ini --system-config My_Sys_Cfg --memory-mode "
      "My_Mem_Mode_Parent "
      "--output-dir DIR MODEL",
      "DIR", "ethos-u55-64", "My_Sys_Cfg");
  EXPECT_DOUBLE_EQ(std::stod(row["off_chip_flash_bandwidth"]), 8 * 0.015625 * 400e6 / (1 << 30));
}

TEST_F(Vela, ServesNxp) {
  Row row = Compile(
      "MODEL --accelerator-config ethos-u65-256 --system-config Ethos_U65_High_End --memory-mode Dedicated_Sram "
      "--arena-cache-size 393216",
      "output", "ethos-u65-256", "Ethos_U65_High_End");
  EXPECT_EQ(row["feature_map_storage_area"], "DRAM");
  EXPECT_EQ(row["arena_cache_size"], "384.0");
}

TEST_F(Vela, ServesAmbiq) {
  EXPECT_EQ(Run("--accelerator-config ethos-u85-256 MODEL --output-format raw --config cfg/vela.ini --system-config "
                "My_Sys_Cfg "
                "--memory-mode My_Mem_Mode_Parent --output-dir DIR"),
            0)
      << errors_;
  EXPECT_THAT(Text("DIR/net.v2_vela.npz"), HasSubstr("cmd_data.npy"));
}

TEST_F(Vela, SharesTheCacheOfAServer) {
  const test::ServerProcess server;
  ASSERT_EQ(Run("MODEL --output-dir local"), 0) << errors_;
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(Run("MODEL", "CARINA_SERVER=" + server.address()), 0) << errors_;
    EXPECT_TRUE(Text("output/net.v2_vela.tflite") == Text("local/net.v2_vela.tflite"));
    EXPECT_EQ(server.Metric("carina_compilations_total"), 1);
  }
}

TEST_F(Vela, TakesPrefixesAndLeavesNamedOperatorsOnTheCpu) {
  EXPECT_EQ(Run("MODEL --accel=ethos-u55-32 --ignore-ops maxpool2d,ADD --show-cpu --system-config internal-default"), 0)
      << errors_;
  EXPECT_THAT(output_, HasSubstr("Warning (supported operators) operator: MAX_POOL_2D"));
  EXPECT_THAT(output_, HasSubstr("CPU operators = 1 (50.0%)\n   CPU: Passthrough = t4\n"));
  EXPECT_THAT(output_, HasSubstr(" (outputs [1, 8, 9, 8])\n"));
}

TEST_F(Vela, MakesWhatCarinaMakesWithTheSameOptions) {
  tflite::ModelBuilder b;
  const int x = b.Input({1, 40, 24, 16});
  const int sum = b.Binary("ADD", x, b.Conv(b.Depthwise(b.Conv(x, 96), {3, 3}), 16));
  WriteFile(folder_ / "m.tflite", TextOf(b.Finish({b.Binary("MUL", b.Binary("ADD", sum, x), sum)})));
  const std::string target = " m.tflite --accelerator-config ethos-u85-256 --memory-mode Shared_Sram ";
  const auto artifact = [&](const std::string& vela_options, const std::string& carina_options) {
    EXPECT_EQ(Run(target + vela_options), 0) << errors_;
    EXPECT_EQ(test::RunShell("carina compile -o c.tflite" + target + carina_options, folder_).status, 0);
    EXPECT_TRUE(Text("c.tflite") == Text("output/m_vela.tflite")) << vela_options;
    return Text("c.tflite");
  };
  const std::string plain = artifact("--max-block-dependency 3", "");
  EXPECT_FALSE(plain == artifact("--disable-chaining", "--disable-pass chain"));
  EXPECT_FALSE(plain == artifact("--disable-buffering", "--disable-pass prefetch stage"));
  EXPECT_FALSE(artifact("--optimise Size", "--optimise Size") ==
               artifact("--optimise Size --disable-cascading", "--optimise Size --disable-pass cascade"));
  artifact("--disable-fwd --disable-ifm-reuse --max-block-dependency 0 --force-symmetric-int-weights",
           "--disable-pass fast-weights in-place --max-block-dependency 0 --force-symmetric-int-weights");
}

TEST_F(Vela, IsExactUnlessAskedAndNamesWhatItAssumes) {
  const std::string lstm = "'" + (test::CasesDir() / "ops/lstm_int8_batch_major/model.tflite").string() + "'";
  EXPECT_EQ(Run(lstm), 0) << errors_;
  EXPECT_THAT(output_, Not(HasSubstr("inexact")));
  EXPECT_EQ(Run(lstm + " --allow-inexact --config cfg/vela.ini --system-config My_Sys_Cfg"), 0) << errors_;
  EXPECT_THAT(output_, AllOf(HasSubstr("is inexact"), HasSubstr("OffChipFlash_read_latency=64")));
}

TEST_F(Vela, AnswersWithoutANetwork) {
  EXPECT_EQ(Run("--version"), 0);
  EXPECT_EQ(output_, "5.1.0\n");
  EXPECT_EQ(Run("--list-configs Arm/vela.ini"), 0);
  EXPECT_THAT(output_, HasSubstr("\n   Memory_Mode.Shared_Sram\n"));
  EXPECT_EQ(Run("--supported-ops-report"), 0);
  EXPECT_THAT(Text("SUPPORTED_OPS.md"), HasSubstr("| CONV_2D |"));
}

TEST_F(Vela, FailsWithItsStatusAndWritesNothing) {
  const std::tuple<std::string, int, std::string> failures[] = {
      {"", 2, "NETWORK"},
      {"MODEL --accelerator-config ethos-u55-100", 2, "ethos-u55-128"},
      {"MODEL --cpu-tensor-alignment 24", 2, "power of two"},
      {"MODEL --ignore-ops CONV_2", 2, "CONV_2D"},
      {"MODEL --output x", 2, "--output-dir or --output-format"},
      {"MODEL --separate-io-regions", 2, "COP2"},
      {"MODEL --config absent.ini", 1, "absent.ini"},
      {"MODEL --output-format raw --ignore-ops CONV_2D", 1, "CPU operators"},
      {"cfg/vela.ini", 1, "text"},
  };
  for (const auto& [words, status, message] : failures) {
    EXPECT_EQ(Run(words), status) << words;
    EXPECT_THAT(errors_, HasSubstr(message));
    EXPECT_FALSE(fs::exists(folder_ / "output")) << words;
  }
}

TEST_F(Vela, TakesTheVendorsOwnFiles) {
  CARINA_REQUIRE_EXTERNAL("configs");
  const fs::path configs = test::ExternalDir() / "configs";
  for (const auto& [file, npu, system] : {std::tuple{"alif_ensemble.ini", "ethos-u85-256", "Ethos_U85_SRAM_MRAM"},
                                          {"openmv.ini", "ethos-u55-128", "RTSS_HE_SRAM_MRAM"}}) {
    Compile(fmt::format("MODEL --accelerator-config {} --config '{}' --system-config {} --memory-mode Shared_Sram", npu,
                        (configs / file).string(), system),
            "output", npu, system);
  }
}

}  // namespace
}  // namespace carina
