#include "core/formats/tflite/example.h"

#include "client/cli/verb.h"
#include "os/files.h"

namespace carina::client {
namespace {

class ExampleVerb : public Verb {
 public:
  void Declare(Flags& flags) override { flags.Text("-o,--output", "FILE", path_, "(default: example.tflite)"); }

  int Run() override {
    WriteFile(path_, TextOf(ExampleNetwork()));
    return 0;
  }

 private:
  std::string path_ = "example.tflite";
};

const VerbEntry& kExampleVerb = RegisterVerb<ExampleVerb>("example", "Write a small generated network to try things on",
                                                          "  carina example -o example.tflite\n");

}  // namespace
}  // namespace carina::client
