#include "server/jobs/service.h"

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
constexpr int kUploadsAtOnce = 4, kUploadsOfTenant = 2;  // Of the largest size.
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

v1::Report ReportWithoutLists(const v1::Job& job, const Result& result) {
  v1::Report report = result.report();
  *report.mutable_target() = job.target();
  report.set_cache_hit(job.cache_hit());
  return report;
}

v1::Report ReportFor(const v1::Job& job, const Result& result) {
  v1::Report report = ReportWithoutLists(job, result);
  if (!report.MergeFromString(result.report_lists())) throw StatusError(Code::kDataLoss, "a cached report is damaged");
  return report;
}

// A hit shows the same passes and diagnostics as the compilation did.
void ReplayProgress(const v1::Report& report, const Sink<v1::CompileResponse>& send) {
  constexpr int kDiagnosticsInMessage = 500;
  v1::CompileResponse response;
  *response.mutable_progress()->mutable_passes() = report.passes();
  for (const v1::Diagnostic& diagnostic : report.diagnostics()) {
    if (response.progress().diagnostics_size() == kDiagnosticsInMessage) {
      send(response, true);
      response.Clear();
    }
    *response.mutable_progress()->add_diagnostics() = diagnostic;
  }
  send(response, true);
}

void SendReport(const Caller& caller, const v1::Job& job, const Result& result, const Sink<v1::CompileResponse>& send) {
  if (caller.reads_protobuf && result.report().ByteSizeLong() + result.report_lists().size() < kChunkBytes) {
    v1::CompileResponse response;
    v1::CompileResponse::GetReflection()->MutableUnknownFields(&response)->AddLengthDelimited(
        v1::CompileResponse::kReportFieldNumber,
        ReportWithoutLists(job, result).SerializeAsString() + result.report_lists());
    return send(response, true);
  }
  for (v1::Report& part : SplitReport(ReportFor(job, result))) {
    v1::CompileResponse response;
    *response.mutable_report() = std::move(part);
    send(response, true);
  }
}

void SendResult(const Caller& caller, const v1::Job& job, const Result& result, bool with_artifact,
                const Sink<v1::CompileResponse>& send) {
  if (job.cache_hit()) ReplayProgress(result.report(), send);
  v1::CompileResponse response;
  *response.mutable_job() = job;
  send(response, true);
  SendReport(caller, job, result, send);
  for (size_t offset = 0; with_artifact && offset < result.artifact().size(); offset += kChunkBytes) {
    response.set_artifact_chunk(result.artifact().substr(offset, kChunkBytes));
    send(response, true);
  }
}

}  // namespace

std::optional<StatusError> Service::Serve(const std::string& method, const Credentials& credentials,
                                          const std::function<void(const std::string&)>& call) {
  const Clock::time_point start = Clock::now();
  std::optional<StatusError> failure;
  try {
    const Access::Admission tenant = parts_.access.Admit(credentials);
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

void Service::Compile(const Caller& caller, const v1::CompileRequest& request, const Sink<v1::CompileResponse>& send) {
  OpenJob open = Open(caller, Describe(request), request.model(), request.options(), request.priority());
  const auto send_state = [&](bool running) {
    v1::CompileResponse response;
    response.mutable_queue()->set_job_id(open.job.id());
    response.mutable_queue()->set_running(running);
    response.mutable_queue()->set_jobs_ahead(running ? 0 : open.ticket->jobs_ahead());
    send(response, false);
  };
  if (open.ticket != nullptr) send_state(false);
  Close(caller, open, [&](const Scheduler::News& news) {
    if (news.started) send_state(true);
    for (const v1::Progress& progress : news.progress) {
      v1::CompileResponse response;
      *response.mutable_progress() = progress;
      send(response, &progress != &news.progress.back());
    }
  });
  ThrowIfFailed(*open.result);
  SendResult(caller, open.job, *open.result, !request.report_only(), send);
}

void Service::Estimate(const Caller& caller, const v1::EstimateRequest& request,
                       const Sink<v1::EstimateResponse>& send) {
  if (request.targets().empty() || request.targets_size() > kMaxEstimateTargets) {
    throw InputError("an estimate takes 1 to {} targets, not {}", kMaxEstimateTargets, request.targets_size());
  }
  const v1::Job description = Describe(request);
  // Enough jobs to keep the workers busy, and too few to fill the queue.
  const QueueLimits& limits = parts_.scheduler.limits();
  const int window_size = std::min(2 * limits.workers, limits.max_jobs);
  std::deque<OpenJob> window;
  for (int index = 0, opened = 0; index < request.targets_size(); ++index, window.pop_front()) {
    for (; opened < std::min(index + window_size, request.targets_size()); ++opened) {
      try {
        window.push_back(Open(caller, description, request.model(), request.targets(opened), request.priority()));
      } catch (const StatusError& error) {
        // To give up at a full queue would stop the jobs that are about to make room.
        if (error.code() != Code::kResourceExhausted || window.empty()) throw;
        break;
      }
    }
    OpenJob& open = window.front();
    Close(caller, open, [](const Scheduler::News&) {});
    // A lost worker says nothing about the target. The caller asks again, and what has finished is then cached.
    if (static_cast<Code>(open.job.code()) == Code::kUnavailable) ThrowIfFailed(*open.result);
    v1::EstimateResponse response;
    response.set_index(index);
    *response.mutable_job() = open.job;
    if (open.job.code() == 0) *response.mutable_report() = AbridgeReport(ReportFor(open.job, *open.result));
    send(response, false);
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
    open.result = std::make_shared<const Result>(CurrentFailure());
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
    open.result = std::make_shared<const Result>(CurrentFailure());
    Record(caller.tenant, open);
    throw;
  }
  Record(caller.tenant, open);
}

void Service::Record(const std::string& tenant, OpenJob& open) {
  const Result& result = *open.result;
  v1::Job& job = open.job;
  job.set_duration_seconds(SecondsSince(open.start));
  job.set_code(result.code());
  job.set_message(result.message());
  job.set_cache_hit(result.report().cache_hit());
  job.set_artifact_digest(result.artifact_digest());
  job.set_artifact_bytes(std::ssize(result.artifact()));
  Summarise(result.report(), job);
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
  Blob content = std::make_shared<const std::string>(model.content());
  parts_.cache.Put(key, content);
  return content;
}

void Service::CheckModelSize(int64_t bytes) const {
  if (bytes <= settings_.max_model_bytes) return;
  throw StatusError(Code::kResourceExhausted, "the model is larger than this server's limit of {}",
                    FormatBytes(settings_.max_model_bytes));
}

bool Service::CountUpload(const std::string& tenant, int64_t bytes) {
  const std::lock_guard lock(mutex_);
  const int64_t own = tallies_[tenant].uploading_bytes += bytes;
  uploading_bytes_ += bytes;
  return own <= kUploadsOfTenant * settings_.max_model_bytes &&
         uploading_bytes_ <= kUploadsAtOnce * settings_.max_model_bytes;
}

v1::UploadModelResponse Service::UploadModel(const std::string& tenant,
                                             const std::function<bool(v1::UploadModelRequest&)>& read) {
  std::string content;
  int64_t counted = 0;
  const auto uncount = [&](const int64_t* bytes) { CountUpload(tenant, -*bytes); };
  const std::unique_ptr<int64_t, decltype(uncount)> share(&counted, uncount);
  int64_t announced = 0;
  for (v1::UploadModelRequest piece; read(piece);) {
    announced = std::max(announced, piece.total_bytes());
    counted += std::ssize(piece.chunk());
    const bool has_room = CountUpload(tenant, std::ssize(piece.chunk()));
    CheckModelSize(std::max(announced, counted));
    if (!has_room) {
      throw StatusError(Code::kResourceExhausted, "too many uploads at once").RetryAfter(std::chrono::seconds(1));
    }
    content += piece.chunk();
  }
  if (announced > 0 && announced != counted) throw InputError("the upload has {} of {} bytes", counted, announced);
  content.shrink_to_fit();
  v1::UploadModelResponse response;
  response.set_digest(Digest(content));
  parts_.cache.Put(KeyOf("model", tenant, response.digest()), std::make_shared<const std::string>(std::move(content)));
  return response;
}

v1::ListJobsResponse Service::ListJobs(const std::string& tenant, const v1::ListJobsRequest& request) {
  return parts_.history.List(tenant, request);
}

v1::GetJobResponse Service::GetJob(const std::string& tenant, const std::string& id) {
  v1::GetJobResponse response;
  const v1::Job& job = *response.mutable_job() = parts_.history.Find(tenant, id);
  const std::shared_ptr<Result> result = job.code() == 0 ? FindResult(parts_.cache, job.result_key()) : nullptr;
  if (result) *response.mutable_report() = ReportFor(job, *result);
  return response;
}

std::pair<v1::Job, Result> Service::GetResult(const std::string& tenant, const std::string& id) {
  v1::Job job = parts_.history.Find(tenant, id);
  if (job.code() != 0) throw StatusError(Code::kNotFound, "job {} failed, so it has no artifact", id);
  const std::shared_ptr<Result> result = FindResult(parts_.cache, job.result_key());
  if (!result) throw StatusError(Code::kNotFound, "the artifact of job {} has left the cache; compile again", id);
  *result->mutable_report() = ReportFor(job, *result);
  result->clear_report_lists();
  return {std::move(job), std::move(*result)};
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
