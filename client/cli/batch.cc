#include <mutex>

#include "client/cli/manifest.h"
#include "client/cli/verb.h"
#include "client/display/terminal.h"
#include "client/display/verdicts.h"
#include "core/base/executor.h"
#include "os/files.h"
#include "proto/convert/report.h"
#include "proto/convert/text.h"

namespace carina::client {
namespace {

class BatchVerb : public Verb {
 public:
  void Declare(Flags& flags) override {
    flags.Text("MANIFEST", "FILE", manifest_path_, "On each line, a model and options as for 'carina compile'");
    flags.Text("--junit", "FILE", junit_path_, "Write the verdicts as JUnit XML");
    flags.Text("--summary", "FILE", summary_path_, "Write the verdicts as JSON");
    flags.Switch("--json", json_, "Print JSON instead of the table");
    flags.Count("-j,--jobs", jobs_, 1, 256, "Entries at once (default: one for each core, or 16 with a server)");
    defaults_.DeclareSettings(flags);
    server_.Declare(flags);
  }

  int Run() override {
    const std::vector<ManifestEntry> entries = ReadManifest(manifest_path_, defaults_);
    std::FILE* const text = StreamForText(CheckedOutputs(entries), json_);
    const v1::Batch batch = RunAll(entries);
    const std::string json = ToJson(batch, true);
    const std::string junit = JunitOf(manifest_path_, batch);
    std::vector<OutputFile> files;
    if (!summary_path_.empty()) files.push_back({summary_path_, json});
    if (!junit_path_.empty()) files.push_back({junit_path_, junit});
    WriteFiles(files);
    for (const v1::Verdict& verdict : batch.results()) {
      for (const std::string& warning : verdict.warnings()) PrintWarning(verdict.job().model_name() + ": " + warning);
    }
    if (json_) fmt::print("{}", json);
    if (!json_)
      fmt::print(text, "{}\n{} passed, {} failed\n", VerdictTable("Entry", batch.results()), batch.passed(),
                 batch.failed());
    return batch.failed() > 0 ? WorstStatus(batch.results()) : 0;
  }

 private:
  std::vector<std::string> CheckedOutputs(const std::vector<ManifestEntry>& entries) const {
    std::vector<std::string> inputs = {manifest_path_};
    std::vector<std::string> outputs = {junit_path_, summary_path_};
    for (const ManifestEntry& entry : entries) {
      std::ranges::copy(entry.build.input_paths(), std::back_inserter(inputs));
      std::ranges::copy(entry.build.output_paths(), std::back_inserter(outputs));
    }
    CheckDistinct(inputs, outputs);
    return outputs;
  }

  v1::Batch RunAll(const std::vector<ManifestEntry>& entries) const {
    const std::unique_ptr<Compiler> compiler = server_.Connect();
    v1::Batch batch;
    for (const ManifestEntry& entry : entries) batch.add_results()->set_name(entry.line);
    std::mutex mutex;
    Executor(jobs_ == 0 && server_.is_remote() ? 16 : jobs_).ForEach(entries.size(), [&](size_t index) {
      v1::Verdict& verdict = *batch.mutable_results(static_cast<int>(index));
      RunEntry(entries[index].build, *compiler, verdict);
      const std::lock_guard lock(mutex);
      verdict.passed() ? batch.set_passed(batch.passed() + 1) : batch.set_failed(batch.failed() + 1);
      PrintProgressBar(batch.passed() + batch.failed(), batch.results_size());
    });
    return batch;
  }

  void RunEntry(const Build& build, Compiler& compiler, v1::Verdict& verdict) const {
    const auto start = std::chrono::steady_clock::now();
    v1::Job& job = *verdict.mutable_job();
    job.set_model_name(ValidUtf8(build.model_path()));
    try {
      const auto [report, misses] = build.Run(compiler, server_, v1::PRIORITY_BATCH, {});
      Summarise(report, job);
      *job.mutable_target() = report.target();
      job.set_cache_hit(report.cache_hit());
      verdict.mutable_misses()->Assign(misses.begin(), misses.end());
      verdict.set_passed(misses.empty());
      for (const v1::Diagnostic& diagnostic : report.diagnostics()) {
        if (diagnostic.severity() == v1::SEVERITY_WARNING) verdict.add_warnings(diagnostic.message());
      }
    } catch (const UsageError& error) {
      job.set_code(static_cast<int>(Code::kInvalidArgument));
      job.set_message(error.what());
    } catch (const std::exception&) {
      const StatusError error = CurrentStatus();
      job.set_code(static_cast<int>(error.code()));
      job.set_message(error.what());
    }
    job.set_duration_seconds(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }

  std::string manifest_path_, junit_path_, summary_path_;
  bool json_ = false;
  int jobs_ = 0;
  Build defaults_;
  ServerFlags server_;
};

const VerbEntry& kBatchVerb =
    RegisterVerb<BatchVerb>("batch", "Compile the models of a manifest, and judge each against its gates",
                            "  echo 'kws.tflite -o out/kws.tflite --board openmv-hp --max-latency 5ms' > models.txt\n"
                            "  carina batch models.txt --max-cpu-ops 0 --junit results.xml\n");

}  // namespace
}  // namespace carina::client
