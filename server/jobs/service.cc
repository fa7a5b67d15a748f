#include "server/jobs/service.h"

#include <fmt/format.h>
#include <google/protobuf/util/time_util.h>

#include <deque>

#include "core/config/quantity.h"
#include "proto/convert/digest.h"
#include "proto/convert/report.h"
#include "proto/convert/targets.h"
#include "proto/convert/text.h"
#include "server/base/log.h"
#include "server/jobs/caching_runner.h"

namespace carina::server {
namespace {

constexpr size_t kMaxLabels = 16, kMaxLabelBytes = 256, kMaxOptionBytes = 4096;
constexpr int kUploadsAtOnce = 4;  // Of the largest size.
// For a call's thread, its connection's buffers, a blob that is not in a file, and the pieces on their way out.
constexpr int64_t kCallBytes = 512 << 10;
constexpr int64_t kListedJobBytes = 16 << 10;  // Decoded, and as JSON.
constexpr std::chrono::milliseconds kDepartureCheck(20);

// The tenant is part of every key, so nobody can learn what another tenant has sent by asking for it.
std::string KeyOf(std::string_view kind, const std::string& tenant, const std::string& identity) {
  return Digest(fmt::format("{} {} {} {}", kind, tenant.size(), tenant, identity));
}

v1::CompileOptions WithoutConfigText(v1::CompileOptions options) {
  options.DiscardUnknownFields();
  for (v1::ConfigFile& file : *options.mutable_config_files()) file.clear_text();
  if (options.ByteSizeLong() > kMaxOptionBytes) throw InputError("the options pass {} bytes", kMaxOptionBytes);
  return options;
}

std::string EdgesText(const StoredResult& result) {
  constexpr size_t kMaxListed = 8;
  const auto list = [&](int field) {
    std::vector<std::string> edges;
    result.ForEachEntry(field, [&](std::string_view entry) {
      v1::InspectedTensor edge;
      MergePiece(entry, edge);
      edges.push_back(fmt::format("{}[{}]", edge.type(), fmt::join(edge.shape(), ",")));
      return edges.size() < kMaxListed;
    });
    return fmt::to_string(fmt::join(edges, " "));
  };
  return list(v1::Report::kInputsFieldNumber) + " -> " + list(v1::Report::kOutputsFieldNumber);
}

// Sends the passes and the diagnostics of a result, but for the first few of each, which the caller has had.
void ReplayProgress(const StoredResult& result, int passes_seen, int diagnostics_seen,
                    const Sink<v1::CompileResponse>& send) {
  v1::CompileResponse response;
  size_t bytes = 0;
  const auto replay = [&](int list, int seen, const auto& add) {
    result.ForEachEntry(list, [&](std::string_view entry) {
      if (seen-- > 0) return true;
      MergePiece(entry, *add(*response.mutable_progress()));
      bytes += entry.size();
      if (bytes < kPieceBytes / 4) return true;
      send(std::exchange(response, {}), true);
      bytes = 0;
      return true;
    });
  };
  replay(v1::Report::kPassesFieldNumber, passes_seen, [](v1::Progress& progress) { return progress.add_passes(); });
  replay(v1::Report::kDiagnosticsFieldNumber, diagnostics_seen,
         [](v1::Progress& progress) { return progress.add_diagnostics(); });
  if (response.has_progress()) send(response, true);
}

}  // namespace

Service::Service(Parts parts, ServiceSettings settings)
    : parts_(parts),
      settings_(std::move(settings)),
      uploads_("room for uploads", kUploadsAtOnce * settings_.max_model_bytes, parts.metrics) {}

std::optional<StatusError> Service::Serve(const std::string& method, const Credentials& credentials,
                                          const std::function<void(const std::string&)>& call) {
  const Clock::time_point start = Clock::now();
  std::optional<StatusError> failure;
  try {
    const Access::Admission tenant = parts_.access.Admit(credentials);
    const Budget::Share memory = Reserve(*tenant, kCallBytes);
    call(*tenant);
  } catch (const std::exception&) {
    failure = CurrentStatus();
  }
  parts_.metrics.CountRequest(method, failure ? failure->code() : Code::kOk, SecondsSince(start));
  return failure;
}

// What all jobs of a request have in common.
template <typename Request>
v1::Job Service::Describe(const Request& request) const {
  const v1::Model& model = request.model();
  v1::Job job;
  if (model.has_content()) {
    CheckModelSize(std::ssize(model.content()));
    job.set_model_digest(Digest(model.content()));
  } else if (model.digest().size() == 64 && model.digest().find_first_not_of("0123456789abcdef") == std::string::npos) {
    job.set_model_digest(model.digest());
  } else {
    throw InputError("the request needs a model: its content, or its SHA-256 digest in lower-case hex");
  }
  job.set_model_name(ValidUtf8(model.name().substr(0, kMaxLabelBytes)));
  if (request.labels().size() > kMaxLabels) throw InputError("more than {} labels", kMaxLabels);
  for (const auto& [key, value] : request.labels()) {
    if (std::max(key.size(), value.size()) > kMaxLabelBytes) {
      throw InputError("the label '{:.40}' is longer than {} bytes", key, kMaxLabelBytes);
    }
  }
  *job.mutable_labels() = request.labels();
  return job;
}

FinishedJob Service::Compile(const Caller& caller, const v1::CompileRequest& request,
                             const Sink<v1::CompileResponse>& send) {
  OpenJob open = Open(caller, Describe(request), request.model(), request.options(), request.priority());
  const auto send_state = [&](bool running) {
    v1::CompileResponse response;
    response.mutable_queue()->set_job_id(open.job.id());
    response.mutable_queue()->set_running(running);
    response.mutable_queue()->set_jobs_ahead(running ? 0 : open.ticket->jobs_ahead());
    send(response, false);
  };
  if (open.ticket != nullptr) send_state(false);
  int passes_seen = 0, diagnostics_seen = 0;
  bool has_more_progress = false;
  Close(caller, open, [&](const Scheduler::News& news) {
    if (news.started) send_state(true);
    has_more_progress = news.has_more_progress;
    for (const v1::Progress& progress : news.progress) {
      passes_seen += progress.passes_size();
      diagnostics_seen += progress.diagnostics_size();
      v1::CompileResponse response;
      *response.mutable_progress() = progress;
      send(response, &progress != &news.progress.back());
    }
  });
  ThrowIfFailed(open.result->head());
  // A hit shows the same passes and diagnostics as the compilation did.
  if (open.job.cache_hit() || has_more_progress) ReplayProgress(*open.result, passes_seen, diagnostics_seen, send);
  v1::CompileResponse response;
  *response.mutable_job() = std::move(open.job);
  send(response, true);
  return {std::move(*response.mutable_job()), open.result};
}

void Service::Estimate(const Caller& caller, const v1::EstimateRequest& request,
                       const std::function<void(v1::EstimateResponse&, const FinishedJob&)>& send) {
  if (request.targets().empty() || request.targets_size() > kMaxEstimateTargets) {
    throw InputError("an estimate takes 1 to {} targets, not {}", kMaxEstimateTargets, request.targets_size());
  }
  v1::Job description = Describe(request);
  description.set_sweep_size(request.targets_size());
  // Enough jobs to keep the workers busy, and too few to fill the queue.
  const QueueLimits& limits = parts_.scheduler.limits();
  const int window_size = std::min(2 * limits.workers, limits.max_jobs);
  const Budget::Share results =
      Reserve(caller.tenant, std::min(window_size, request.targets_size()) * int64_t{kMaxHeapBlobBytes});
  std::deque<OpenJob> window;
  for (int index = 0, opened = 0; index < request.targets_size(); ++index, window.pop_front()) {
    for (; opened < std::min(index + window_size, request.targets_size()); ++opened) {
      try {
        window.push_back(Open(caller, description, request.model(), request.targets(opened), request.priority()));
        if (opened == 0) description.set_sweep(window.back().job.id());
        window.back().job.set_sweep(description.sweep());
      } catch (const StatusError& error) {
        // To give up at a full queue would stop the jobs that are about to make room.
        if (error.code() != Code::kResourceExhausted || window.empty()) throw;
        break;
      }
    }
    OpenJob& open = window.front();
    Close(caller, open, [](const Scheduler::News&) {});
    // A lost worker says nothing about the target. The caller asks again, and what has finished is then cached.
    if (static_cast<Code>(open.job.code()) == Code::kUnavailable) ThrowIfFailed(open.result->head());
    v1::EstimateResponse response;
    response.set_index(index);
    *response.mutable_job() = open.job;
    FinishedJob finished{open.job, open.job.code() == 0 ? open.result : nullptr};
    const Budget::Share memory = Abridge(caller.tenant, finished);
    send(response, finished);
  }
}

// Throws if the request is refused. Options that are at fault make a job that has failed.
Service::OpenJob Service::Open(const Caller& caller, const v1::Job& description, const v1::Model& model,
                               const v1::CompileOptions& options, v1::Priority priority) {
  OpenJob open{.job = description};
  v1::Job& job = open.job;
  job.set_id(NewJobId());
  *job.mutable_create_time() = google::protobuf::util::TimeUtil::GetCurrentTime();
  Work work;
  try {
    *job.mutable_options() = WithoutConfigText(options);
    *job.mutable_target() = TargetOf(options);
    work.task = MakeTask(options, job.target());
  } catch (const InputError&) {
    open.result = StoredResult::Of(CurrentFailure());
    return open;
  }
  work.task.set_max_operators(settings_.max_operators);
  work.key = KeyOf("result", caller.tenant, settings_.fingerprint + job.model_digest() + work.task.SerializeAsString());
  job.set_result_key(work.key);
  open.result = FindResult(parts_.cache, work.key);
  if (open.result != nullptr) return open;
  work.model = ModelOf(caller.tenant, model, job.model_digest());
  const Urgency urgency = priority == v1::PRIORITY_BATCH ? Urgency::kBatch : Urgency::kInteractive;
  open.ticket = parts_.scheduler.Submit(caller.tenant, urgency, std::move(work));
  return open;
}

// Waits for the result, or until the caller leaves, and records the job.
void Service::Close(const Caller& caller, OpenJob& open, const std::function<void(const Scheduler::News&)>& on_news) {
  try {
    while (open.result == nullptr) {
      if (caller.has_left()) throw Cancelled();
      const Scheduler::News news = open.ticket->Wait(kDepartureCheck);
      on_news(news);
      open.result = news.result;
    }
  } catch (const Cancelled&) {
    open.result = StoredResult::Of(CurrentFailure());
    Record(caller.tenant, open);
    throw;
  }
  Record(caller.tenant, open);
}

void Service::Record(const std::string& tenant, OpenJob& open) {
  const Result& result = open.result->head();
  v1::Job& job = open.job;
  job.set_duration_seconds(SecondsSince(open.start));
  job.set_code(result.code());
  job.set_message(result.message());
  job.set_cache_hit(result.report().cache_hit());
  job.set_artifact_digest(result.artifact_digest());
  job.set_artifact_bytes(std::ssize(open.result->artifact()));
  Summarise(result.report(), job);
  job.set_cpu_operator_count(open.result->cpu_operator_count());
  if (result.code() == 0) job.set_model_edges(EdgesText(*open.result));
  parts_.history.Append(tenant, job);

  const auto code = static_cast<Code>(job.code());
  Log(code == Code::kInternal ? Level::kError : Level::kInfo, "job",
      {{"job_id", job.id()},
       {"tenant", tenant},
       {"model", job.model_name()},
       {"accelerator", job.target().accelerator()},
       {"code", NameOf(code)},
       {"cache", job.cache_hit() ? "hit" : "miss"},
       {"seconds", fmt::format("{:.6f}", job.duration_seconds())},
       {"message", job.message()}});
  if (job.result_key().empty()) return;
  (job.cache_hit() ? parts_.metrics.cache_hits : parts_.metrics.cache_misses).Increment();
  const std::lock_guard lock(mutex_);
  ++(job.cache_hit() ? tallies_[tenant].hits : tallies_[tenant].misses);
}

Blob Service::ModelOf(const std::string& tenant, const v1::Model& model, const std::string& digest) {
  const std::string key = KeyOf("model", tenant, digest);
  if (Blob known = parts_.cache.Get(key)) return known;
  if (!model.has_content()) throw StatusError(Code::kNotFound, "the server lacks the model {}; upload it", digest);
  Spool spool(settings_.spool);
  spool.Append(model.content());
  Blob content = std::move(spool).Finish();
  parts_.cache.Put(key, content);
  return content;
}

void Service::CheckModelSize(int64_t bytes) const {
  if (bytes <= settings_.max_model_bytes) return;
  throw StatusError(Code::kResourceExhausted, "the model is larger than this server's limit of {}",
                    FormatBytes(settings_.max_model_bytes));
}

v1::UploadModelResponse Service::UploadModel(const std::string& tenant,
                                             const std::function<bool(v1::UploadModelRequest&)>& read) {
  Spool content(settings_.spool);
  Budget::Share room = uploads_.Take(tenant, 0), memory = Reserve(tenant, 0);
  int64_t announced = 0;
  for (v1::UploadModelRequest piece; read(piece);) {
    announced = std::max(announced, piece.total_bytes());
    const int64_t bytes = std::max(announced, content.size() + std::ssize(piece.chunk()));
    CheckModelSize(bytes);
    // All at once if the size is known, or uploads that began together could keep each other from ever ending.
    room.GrowTo(bytes);
    // The piece, the next one on its way in, and the spool's copy.
    memory.GrowTo(3 * std::ssize(piece.chunk()));
    content.Append(piece.chunk());
  }
  if (announced > 0 && announced != content.size())
    throw InputError("the upload has {} of {} bytes", content.size(), announced);
  const Blob model = std::move(content).Finish();
  v1::UploadModelResponse response;
  response.set_digest(model->Digest());
  parts_.cache.Put(KeyOf("model", tenant, response.digest()), model);
  return response;
}

void Service::ListJobs(const std::string& tenant, const v1::ListJobsRequest& request,
                       const std::function<void(v1::ListJobsResponse&)>& send) {
  const Budget::Share memory = Reserve(tenant, PageSizeOf(request) * kListedJobBytes);
  v1::ListJobsResponse page = parts_.history.List(tenant, request);
  send(page);
}

FinishedJob Service::GetJob(const std::string& tenant, const std::string& id) {
  FinishedJob finished{parts_.history.Find(tenant, id)};
  if (finished.job.code() == 0) finished.result = FindResult(parts_.cache, finished.job.result_key());
  return finished;
}

FinishedJob Service::GetResult(const std::string& tenant, const std::string& id) {
  FinishedJob finished = GetJob(tenant, id);
  if (finished.job.code() != 0) throw StatusError(Code::kNotFound, "job {} failed, so it has no artifact", id);
  if (!finished.result)
    throw StatusError(Code::kNotFound, "the artifact of job {} has left the cache; compile again", id);
  return finished;
}

Budget::Share Service::Abridge(const std::string& tenant, FinishedJob& finished) {
  if (finished.result == nullptr || finished.result->report_bytes() <= kMaxReportBytes) return {};
  Budget::Share memory = Reserve(tenant, 3 * kMaxReportBytes);
  finished.result = finished.result->Abridged();
  return memory;
}

v1::GetStatusResponse Service::GetStatus(const std::string& tenant) {
  Metrics& metrics = parts_.metrics;
  v1::GetStatusResponse status;
  status.set_version(std::string(Version()));
  status.set_tenant(ValidUtf8(tenant));
  status.set_workers(parts_.scheduler.limits().workers);
  status.set_running_jobs(static_cast<int>(metrics.running_jobs.Value()));
  status.set_queued_jobs(static_cast<int>(metrics.queue_depth.Value()));
  status.set_max_queued_jobs(parts_.scheduler.limits().max_jobs);
  status.set_max_model_bytes(settings_.max_model_bytes);
  status.set_cache_bytes(static_cast<int64_t>(metrics.cache_bytes.Add({{"tier", "disk"}}).Value()));
  status.set_max_cache_bytes(settings_.max_cache_bytes);
  status.set_uptime_seconds(SecondsSince(start_));
  const std::lock_guard lock(mutex_);
  status.set_cache_hits(tallies_[tenant].hits);
  status.set_cache_misses(tallies_[tenant].misses);
  return status;
}

}  // namespace carina::server
