#pragma once

#include <gmock/gmock.h>

#include "core/formats/tflite/example.h"
#include "os/files.h"
#include "proto/convert/text.h"
#include "tests/programs/process.h"

namespace carina::test {

// Runs commands in a folder of their own, which holds the example network as m.tflite.
class CommandLine : public ::testing::Test {
 protected:
  void SetUp() override { Write("m.tflite", TextOf(ExampleNetwork())); }

  Outcome Shell(const std::string& command) const { return RunShell(command, folder.path()); }

  // The standard output of a command that must succeed.
  std::string Out(const std::string& command) const {
    const Outcome outcome = Shell(command);
    EXPECT_EQ(outcome.status, 0) << command << "\n" << outcome.err;
    return outcome.out;
  }

  void Write(const std::string& name, std::string_view contents) const { WriteFile(folder / name, contents); }
  std::string Read(const std::string& name) const { return ReadFile(folder / name); }

  template <typename Message>
  static Message Parsed(const std::string& json) {
    Message message;
    FromJson(json, message);
    return message;
  }

  TempFolder folder;
};

}  // namespace carina::test
