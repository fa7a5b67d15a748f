#include "client/library/compiler.h"
#include "proto/convert/report.h"
#include "proto/convert/targets.h"
#include "proto/convert/task.h"

namespace carina::client {
namespace {

class LocalCompiler : public Compiler {
 public:
  explicit LocalCompiler(int threads) : executor_(threads) {}

  Compilation Compile(const Request& request, const v1::CompileOptions& options, const Observer& observer) override {
    v1::Target target;
    Result result = Run(request, options, {observer.on_progress, observer.on_dump}, target);
    ThrowIfFailed(result);
    return {.report = std::move(*result.mutable_report()), .artifact = std::move(*result.mutable_artifact())};
  }

  std::vector<v1::EstimateResponse> Estimate(const Request& request,
                                             std::span<const v1::CompileOptions> targets) override {
    std::vector<v1::EstimateResponse> responses(targets.size());
    executor_.ForEach(targets.size(), [&](size_t index) {
      responses[index].set_index(static_cast<int>(index));
      v1::Job& job = *responses[index].mutable_job();
      Result result = Run(request, targets[index], {}, *job.mutable_target());
      *job.mutable_options() = targets[index];
      job.set_code(result.code());
      job.set_message(result.message());
      if (result.code() != 0) return;
      Summarise(result.report(), job);
      responses[index].set_allocated_report(result.release_report());
    });
    return responses;
  }

 private:
  Result Run(const Request& request, const v1::CompileOptions& options, const TaskEvents& events, v1::Target& target) {
    try {
      target = TargetOf(options);
      Result result = RunTask(request.model, MakeTask(options, target), executor_, request.stop, events);
      *result.mutable_report()->mutable_target() = target;
      return result;
    } catch (const InputError&) {
      return CurrentFailure();
    }
  }

  Executor executor_;
};

}  // namespace

std::unique_ptr<Compiler> MakeLocalCompiler(int threads) { return std::make_unique<LocalCompiler>(threads); }

}  // namespace carina::client
