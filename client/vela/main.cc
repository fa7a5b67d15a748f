// carina-vela: Carina behind the command line and the files of Arm's Vela.

#include <algorithm>
#include <filesystem>

#include "client/display/terminal.h"
#include "client/library/compiler.h"
#include "client/library/model_file.h"
#include "client/vela/reports.h"
#include "os/files.h"
#include "os/flags.h"
#include "proto/convert/text.h"

namespace carina::vela {
namespace {

void CompileAndReport(const Arguments& arguments) {
  const std::filesystem::path network = arguments.network;
  const client::ModelFile model(network);
  const client::Compilation result =
      client::MakeCompiler(client::ConnectionFromEnvironment())
          ->Compile({model.bytes(), ValidUtf8(network.filename().string())}, arguments.options);

  const Figures figures(result.report, network.stem().string());
  const std::string start = (std::filesystem::path(arguments.output_dir) / figures.network).string();
  std::string system_config = result.report.target().system_config();
  std::ranges::replace(system_config, '/', '_');
  const std::string summary = SummaryCsv(figures), layers = arguments.extras.layers ? PerLayerCsv(figures) : "";
  const std::string database = arguments.extras.debug_database ? DebugDatabase(figures, ValidUtf8(start)) : "";
  std::vector<OutputFile> files = {
      {start + (arguments.options.format() == v1::ARTIFACT_FORMAT_RAW ? "_vela.npz" : "_vela.tflite"), result.artifact},
      {start + "_summary_" + system_config + ".csv", summary}};
  if (!layers.empty()) files.push_back({start + "_per-layer.csv", layers});
  if (!database.empty()) files.push_back({start + "_debug.xml", database});
  WriteFiles(files);
  fmt::print("{}", ConsoleText(figures, arguments));
}

}  // namespace
}  // namespace carina::vela

int main(int argc, char** argv) {
  try {
    if (const auto arguments = carina::vela::ParseArguments({argv + 1, argv + argc}))
      carina::vela::CompileAndReport(*arguments);
    carina::client::FinishStandardOutput();
    return 0;
  } catch (const carina::UsageError& error) {
    carina::client::PrintError(error.what());
    return carina::kUsageStatus;
  } catch (const std::exception& error) {
    carina::client::PrintError(error.what());
    return 1;
  }
}
