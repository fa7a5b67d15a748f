#pragma once

#include "core/formats/tflite/builder.h"
#include "os/files.h"
#include "server/base/log.h"
#include "server/jobs/caching_runner.h"
#include "server/jobs/service.h"
#include "server/store/cache.h"
#include "server/store/sqlite_log.h"

namespace carina::fuzz {

class InProcessRunner : public server::Runner {
 public:
  std::shared_ptr<const server::StoredResult> Run(const server::Work& work, const std::stop_token& stop,
                                                  const server::ProgressSink& on_progress) override {
    Executor executor;
    return server::StoredResult::Of(
        RunTask(ViewOf(work.model->text()), work.task, executor, stop, {.on_progress = on_progress}));
  }
};

// The server's job logic without a disk or worker processes. It has compiled one small model.
struct SmallService {
  SmallService() {
    server::SetLogLevel(server::Level::kError);
    tflite::ModelBuilder b;
    request.mutable_model()->set_content(std::string(TextOf(b.Finish({b.Conv(b.Input({1, 4, 4, 8}), 8)}))));
    service.Compile(caller, request, [this](const v1::CompileResponse& response, bool) {
      if (response.has_job()) job = response.job();
    });
  }

  server::Metrics metrics;
  server::Cache cache{4 << 20, {}, metrics};
  std::unique_ptr<server::JobLog> log = server::OpenSqliteLog(":memory:", 16);
  server::History history{*log, metrics};
  InProcessRunner compiler;
  server::CachingRunner runner{compiler, cache, nullptr, metrics};
  server::Scheduler scheduler{runner, {}, metrics};
  server::Access access{{}};
  server::Budget memory{"memory", 256 << 20, metrics};
  server::Service service{{access, cache, scheduler, history, metrics, memory}, {.max_model_bytes = 1 << 20}};

  const server::Caller caller{"default", [] { return false; }};
  v1::CompileRequest request;
  v1::Job job;
};

}  // namespace carina::fuzz
