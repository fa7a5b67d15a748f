// Outputs that are not plain new files.

#include "tests/client/command_line.h"

namespace carina::test {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

using Outputs = CommandLine;

TEST_F(Outputs, ADashIsStandardOutputAndNothingElseGoesThere) {
  Out("carina compile m.tflite -o npu.tflite");
  const Outcome piped = Shell("carina compile m.tflite -o - --layers | cat");

  EXPECT_TRUE(piped.out == Read("npu.tflite"));
  EXPECT_THAT(piped.err, HasSubstr("Latency"));
  EXPECT_TRUE(Out("carina example -o -") == Read("m.tflite"));
  EXPECT_THAT(Out("mkdir ci; echo ../m.tflite --report - > ci/list; carina batch ci/list"),
              AllOf(StartsWith("{"), EndsWith("}\n")));
  for (const std::string clash : {"--json", "--report -", "--header /dev/stdout"})
    EXPECT_EQ(Shell("carina compile m.tflite -o - " + clash).status, 2) << clash;
  EXPECT_EQ(Shell("carina compile m.tflite -o - >> m.tflite").status, 2);
  EXPECT_EQ(Shell("carina compile m.tflite -o - > /dev/full").status, 1);
  EXPECT_EQ(Out("ls . ci"), ".:\nci\nm.tflite\nnpu.tflite\n\nci:\nlist\n");
}

TEST_F(Outputs, AnOpenFileIsAddedToAndNotReplaced) {
  Out("ln -s /dev/stdout link; echo m.tflite > list");
  for (const std::string command :
       {"compile m.tflite --report /dev/stdout >> log", "compile m.tflite --report link >> log",
        "compile m.tflite -q --report /dev/stderr 2>> log", "compile m.tflite --report /dev/fd/3 3>> log",
        "batch list --summary /proc/self/fd/1 >> log"}) {
    Out("echo first > log; carina " + command + "; echo last >> log");
    EXPECT_THAT(Read("log"), AllOf(StartsWith("first\n{"), EndsWith("}\nlast\n"))) << command;
  }
  Out("{ echo first; carina compile m.tflite --report /dev/stdout; echo last; } > log");
  EXPECT_THAT(Read("log"), AllOf(StartsWith("first\n{"), EndsWith("}\nlast\n")));
  Out("echo first > log; exec 3>> log; carina compile m.tflite --report /proc/$$/fd/3; echo last >&3");
  EXPECT_THAT(Read("log"), AllOf(StartsWith("first\n{"), EndsWith("}\nlast\n")));
}

TEST_F(Outputs, LinksPipesAndPermissionsStay) {
  Out("mkdir in; ln -s ../new.json in/link; touch own.tflite; chmod 600 own.tflite; mkfifo pipe; cat pipe > got.h &"
      "carina compile m.tflite --report in/link -o own.tflite --header pipe; wait");

  EXPECT_EQ(Out("stat -c %F in/link pipe; stat -c %a own.tflite"), "symbolic link\nfifo\n600\n");
  EXPECT_THAT(Read("new.json"), StartsWith("{"));
  EXPECT_THAT(Read("got.h"), HasSubstr("PIPE_ARENA_BYTES"));
}

}  // namespace
}  // namespace carina::test
