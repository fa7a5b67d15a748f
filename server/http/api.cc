#include "server/http/api.h"

#include <fmt/format.h>
#include <google/protobuf/struct.pb.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "core/base/math.h"
#include "core/config/quantity.h"
#include "core/driver/standalone.h"
#include "core/formats/firmware/header.h"
#include "core/formats/tflite/example.h"
#include "os/files.h"
#include "proto/convert/compare.h"
#include "proto/convert/report.h"
#include "proto/convert/targets.h"
#include "proto/convert/text.h"
#include "server/http/report_json.h"
#include "server/net/url.h"

namespace carina::server {
namespace {

constexpr int64_t kMaxJsonBytes = 4 << 20;

struct ApiCall {
  Service& service;
  Exchange& exchange;
  Caller caller;
  std::string job_id, query;
};

int HttpStatusOf(const StatusError& error) {
  switch (error.code()) {
    case Code::kInvalidArgument:
      return 400;
    case Code::kUnauthenticated:
      return 401;
    case Code::kPermissionDenied:
      return 403;
    case Code::kNotFound:
      return 404;
    case Code::kResourceExhausted:
      return error.retry_after().count() > 0 ? 429 : 413;
    case Code::kUnavailable:
      return 503;
    default:
      return 500;
  }
}

void RespondWithJson(const ApiCall& call, const google::protobuf::Message& message) {
  call.exchange.Respond(200, HeadersFor("application/json"), ToJson(message) + "\n");
}

// The response begins with its first piece, so a failure before that still has a status of its own.
TextSink StreamTo(Exchange& exchange, Headers headers) {
  return [&exchange, headers = std::move(headers)](std::string_view piece) {
    try {
      if (!exchange.streaming()) exchange.BeginStream(headers);
      exchange.Stream(piece);
    } catch (const NetworkError&) {
      throw Cancelled();
    }
  };
}

// The share is for the text, the message and the copies of a model in it.
Budget::Share ReadJson(const ApiCall& call, google::protobuf::Message& message) {
  Budget::Share memory = call.service.Reserve(call.caller.tenant, 0);
  std::string json;
  while (std::max(call.exchange.body_bytes(), std::ssize(json)) <= kMaxJsonBytes) {
    const std::string piece = call.exchange.ReadBody();
    memory.Add(5 * std::ssize(piece));
    json += piece;
    if (!piece.empty()) continue;
    FromJson(json, message);
    return memory;
  }
  throw StatusError(Code::kResourceExhausted, "a request may hold 4 MiB of JSON; upload the model and name its digest");
}

void PostModel(const ApiCall& call) {
  RespondWithJson(call, call.service.UploadModel(call.caller.tenant, [&](v1::UploadModelRequest& piece) {
    // The size goes first and alone, so that too large a body is refused unread.
    if (piece.total_bytes() != call.exchange.body_bytes()) {
      piece.set_total_bytes(call.exchange.body_bytes());
      return true;
    }
    piece.set_chunk(call.exchange.ReadBody());
    return !piece.chunk().empty();
  }));
}

// These two answer with a line of JSON for each message.
void PostCompile(const ApiCall& call) {
  v1::CompileRequest request;
  const Budget::Share memory = ReadJson(call, request);
  const TextSink write = StreamTo(call.exchange, HeadersFor("application/x-ndjson"));
  const FinishedJob finished =
      call.service.Compile(call.caller, request,
                           [&](const v1::CompileResponse& response, bool /*more*/) { write(ToJson(response) + "\n"); });
  WriteJsonWithReport(v1::CompileResponse(), finished, write);
}

void PostEstimate(const ApiCall& call) {
  v1::EstimateRequest request;
  const Budget::Share memory = ReadJson(call, request);
  const TextSink write = StreamTo(call.exchange, HeadersFor("application/x-ndjson"));
  call.service.Estimate(call.caller, request, [&](const v1::EstimateResponse& response, const FinishedJob& finished) {
    finished.result != nullptr ? WriteJsonWithReport(response, finished, write) : write(ToJson(response) + "\n");
  });
}

std::pair<std::string, std::string> SplitAtEquals(const std::string& text) {
  const size_t mark = text.find('=');
  return {text.substr(0, mark), mark == std::string::npos ? "" : text.substr(mark + 1)};
}

void GetJobs(const ApiCall& call) {
  v1::ListJobsRequest request;
  for (const auto& part : std::views::split(call.query, '&')) {
    std::string parameter(part.begin(), part.end());
    std::ranges::replace(parameter, '+', ' ');
    const auto [name, value] = SplitAtEquals(ValidUtf8(PercentDecoded(parameter)));
    if (name == "model") {
      request.set_model(value);
    } else if (name == "label") {
      const auto [key, text] = SplitAtEquals(value);
      (*request.mutable_labels())[key] = text;
    } else if (name == "search") {
      request.set_search(value);
    } else if (name == "sweep") {
      request.set_sweep(value);
    } else if (name == "fold_sweeps") {
      if (value != "true" && value != "false") throw InputError("fold_sweeps is true or false");
      request.set_fold_sweeps(value == "true");
    } else if (name == "page_size") {
      request.set_page_size(static_cast<int>(std::min<int64_t>(ParseCount(value), INT32_MAX)));
    } else if (name == "page_token") {
      request.set_page_token(value);
    } else if (!name.empty()) {
      throw InputError(
          "unknown parameter '{}'; choose from model, label, search, sweep, fold_sweeps, page_size, page_token", name);
    }
  }
  call.service.ListJobs(call.caller.tenant, request,
                        [&](const v1::ListJobsResponse& page) { RespondWithJson(call, page); });
}

// The model's name without its extension, and with '_' for each run of marks. Letters of any script stay.
std::string StemOf(const v1::Job& job) {
  std::string stem;
  for (const char letter : Printable(std::filesystem::path(job.model_name()).stem().string())) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte >= 0x80 || std::isalnum(byte) != 0 || letter == '_') {
      stem += letter;
    } else if (!stem.ends_with('_')) {
      stem += '_';
    }
  }
  return stem.empty() ? "model" : stem;
}

// The second name is for the clients that know RFC 6266, and the first for the others.
Headers HeadersOfFile(const std::string& stem, std::string_view ending) {
  std::string disposition = fmt::format(R"(attachment; filename="{}{}")", IdentifierFrom(stem), ending);
  if (std::ranges::any_of(stem, [](unsigned char byte) { return byte >= 0x80; }))
    disposition += fmt::format("; filename*=UTF-8''%{:02X}{}", fmt::join(ViewOf(stem), "%"), ending);
  Headers headers = HeadersFor("application/octet-stream");
  headers.emplace("Content-Disposition", disposition);
  return headers;
}

// One of the two files of C that needs no interpreter. They are made whole, which the share is for.
void RespondWithC(const ApiCall& call, const FinishedJob& finished, std::string StandaloneFiles::* file) {
  constexpr int64_t kGrowth = 16;
  const Budget::Share memory =
      call.service.Reserve(call.caller.tenant, kGrowth * std::ssize(finished.result->artifact()));
  const std::string stem = StemOf(finished.job), artifact(finished.result->artifact());
  const StandaloneFiles files =
      StandaloneC(StandaloneOf(verify::LoadArtifact(ViewOf(artifact))), HeaderFactsOf(stem, finished.ReportHead()),
                  stem + ".h", finished.job.options().tensor_alignment());
  call.exchange.Respond(200, HeadersOfFile(stem, file == &StandaloneFiles::header ? ".h" : ".c"), files.*file);
}

void GetSource(const ApiCall& call) {
  const FinishedJob finished = call.service.GetResult(call.caller.tenant, call.job_id);
  if (finished.job.options().format() != v1::ARTIFACT_FORMAT_STANDALONE)
    throw InputError("only a job with ARTIFACT_FORMAT_STANDALONE has a C source");
  RespondWithC(call, finished, &StandaloneFiles::source);
}

void GetJob(const ApiCall& call) {
  const FinishedJob finished = call.service.GetJob(call.caller.tenant, call.job_id);
  v1::GetJobResponse response;
  *response.mutable_job() = finished.job;
  if (finished.result == nullptr) return RespondWithJson(call, response);
  WriteJsonWithReport(response, finished, StreamTo(call.exchange, HeadersFor("application/json")));
}

void GetArtifact(const ApiCall& call) {
  const auto [job, result] = call.service.GetResult(call.caller.tenant, call.job_id);
  const bool raw = job.options().format() == v1::ARTIFACT_FORMAT_RAW;
  call.exchange.BeginStream(HeadersOfFile(StemOf(job), raw ? "_npu.npz" : "_npu.tflite"), result->artifact().size());
  result->blob()->ForEachPiece(result->artifact(), [&](std::string_view piece) { call.exchange.Stream(piece); });
}

void GetHeader(const ApiCall& call) {
  const FinishedJob finished = call.service.GetResult(call.caller.tenant, call.job_id);
  const v1::Job& job = finished.job;
  if (job.options().format() == v1::ARTIFACT_FORMAT_STANDALONE)
    return RespondWithC(call, finished, &StandaloneFiles::header);
  const HeaderFacts facts = HeaderFactsOf(StemOf(job), finished.ReportHead());
  // The header's figures come from the artifact's operators and tensors, which are decoded.
  constexpr int64_t kOperatorBytes = 4 << 10;
  const int64_t operators = job.cpu_operator_count() + finished.result->head().report().npu_runs();
  const Budget::Share memory = call.service.Reserve(call.caller.tenant, operators * kOperatorBytes);
  const Blob artifact = CopyOf(*finished.result->blob(), finished.result->artifact(), call.service.spool());
  const TextSink write = StreamTo(call.exchange, HeadersOfFile(StemOf(job), ".h"));
  WriteFirmwareHeader(ViewOf(artifact->text()), facts, [&](std::string_view piece) {
    artifact->Drop(artifact->text());
    write(piece);
  });
}

void GetComparison(const ApiCall& call) {
  const auto [name, other_id] = SplitAtEquals(call.query);
  if (name != "before") throw InputError("name the other job with ?before=ID");
  const FinishedJob before = call.service.GetResult(call.caller.tenant, other_id);
  const FinishedJob after = call.service.GetResult(call.caller.tenant, call.job_id);
  // For the decoded reports, the comparison and its JSON.
  constexpr int64_t kGrowth = 12;
  const Budget::Share memory = call.service.Reserve(
      call.caller.tenant, kGrowth * (before.result->report_bytes() + after.result->report_bytes()));
  RespondWithJson(call, Compare(before.WholeReport(), after.WholeReport(), std::nullopt));
}

struct Route {
  std::string_view method, path;  // "*" stands for a job's id.
  const char* name;               // For the metrics.
  void (*serve)(const ApiCall&);
};

constexpr Route kRoutes[] = {
    {"POST", "models", "UploadModel", PostModel},
    {"POST", "compile", "Compile", PostCompile},
    {"POST", "estimate", "Estimate", PostEstimate},
    {"GET", "targets", "ListTargets", [](const ApiCall& call) { RespondWithJson(call, ListTargets()); }},
    {"GET", "jobs", "ListJobs", GetJobs},
    {"GET", "jobs/*", "GetJob", GetJob},
    {"GET", "jobs/*/artifact", "GetArtifact", GetArtifact},
    {"GET", "jobs/*/header", "GetHeader", GetHeader},
    {"GET", "jobs/*/source", "GetSource", GetSource},
    {"GET", "jobs/*/comparison", "GetComparison", GetComparison},
    {"GET", "status", "GetStatus",
     [](const ApiCall& call) { RespondWithJson(call, call.service.GetStatus(call.caller.tenant)); }},
    {"GET", "example", "GetExample",
     [](const ApiCall& call) {
       call.exchange.Respond(200, HeadersOfFile("example", ".tflite"), TextOf(ExampleNetwork()));
     }},
};

}  // namespace

void ServeApi(Service& service, Exchange& exchange) {
  const std::string_view target = exchange.target().substr(kApiPrefix.size());
  const size_t mark = std::min(target.find('?'), target.size());
  std::string path(target.substr(0, mark));
  ApiCall call{
      .service = service, .exchange = exchange, .query = std::string(target.substr(std::min(mark + 1, target.size())))};
  if (constexpr std::string_view kJobs = "jobs/"; path.starts_with(kJobs)) {
    call.job_id = path.substr(kJobs.size(), path.find('/', kJobs.size()) - kJobs.size());
    path.replace(kJobs.size(), call.job_id.size(), "*");
  }
  const auto* route = std::ranges::find(kRoutes, path, &Route::path);
  if (route == std::end(kRoutes)) return RespondWithError(exchange, {Code::kNotFound, "the API has no such path"});
  if (route->method != exchange.method()) {
    return RespondWithError(exchange, {Code::kInvalidArgument, "this path takes {}", route->method});
  }
  const Credentials credentials{std::string(exchange.header("Authorization")), exchange.socket().PeerName()};
  const auto failure = service.Serve(route->name, credentials, [&](const std::string& tenant) {
    call.caller = {tenant, [&] { return exchange.socket().PeerHasClosed(); }};
    try {
      route->serve(call);
    } catch (const NetworkError&) {
      throw Cancelled();
    }
  });
  if (failure && failure->code() == Code::kCancelled) throw NetworkError("the peer has left");
  // Only a stream of lines can end in an error. A file that is cut short must not look whole.
  if (failure && exchange.streaming() && exchange.method() == "GET") throw NetworkError("{}", failure->what());
  if (failure) RespondWithError(exchange, *failure);
}

Headers HeadersFor(const std::string& content_type) {
  return {{"Content-Type", content_type},
          {"Cache-Control", "no-store"},
          {"Content-Security-Policy",
           "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
           "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
          {"Referrer-Policy", "same-origin"},
          {"X-Content-Type-Options", "nosniff"}};
}

void RespondWithError(Exchange& exchange, const StatusError& error) {
  google::protobuf::Struct body;
  auto& fields = *(*body.mutable_fields())["error"].mutable_struct_value()->mutable_fields();
  fields["code"].set_number_value(static_cast<int>(error.code()));
  fields["status"].set_string_value(std::string(NameOf(error.code())));
  fields["message"].set_string_value(error.what());
  if (exchange.streaming()) return exchange.Stream(ToJson(body) + "\n");
  Headers headers = HeadersFor("application/json");
  if (error.code() == Code::kUnauthenticated) headers.emplace("WWW-Authenticate", "Bearer");
  if (const int64_t wait = error.retry_after().count(); wait > 0) {
    headers.emplace("Retry-After", std::to_string(CeilDiv(wait, 1000)));
  }
  exchange.Respond(HttpStatusOf(error), headers, ToJson(body) + "\n");
}

}  // namespace carina::server
