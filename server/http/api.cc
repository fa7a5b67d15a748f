#include "server/http/api.h"

#include <google/protobuf/struct.pb.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "core/base/math.h"
#include "core/config/quantity.h"
#include "core/formats/firmware/header.h"
#include "core/formats/tflite/example.h"
#include "os/files.h"
#include "proto/convert/compare.h"
#include "proto/convert/report.h"
#include "proto/convert/targets.h"
#include "proto/convert/text.h"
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

void RespondWithFile(const ApiCall& call, const std::string& name, std::string_view contents) {
  Headers headers = HeadersFor("application/octet-stream");
  headers.emplace("Content-Disposition", fmt::format(R"(attachment; filename="{}")", name));
  call.exchange.Respond(200, headers, contents);
}

template <typename Message>
Message ReadJson(Exchange& exchange) {
  std::string json;
  while (std::max(exchange.body_bytes(), std::ssize(json)) <= kMaxJsonBytes) {
    const std::string piece = exchange.ReadBody();
    json += piece;
    if (!piece.empty()) continue;
    Message message;
    FromJson(json, message);
    return message;
  }
  throw StatusError(Code::kResourceExhausted, "a request may hold 4 MiB of JSON; upload the model and name its digest");
}

// A line of JSON for each message.
template <typename Message>
Sink<Message> LinesTo(Exchange& exchange) {
  return [&exchange](const Message& message, bool /*more*/) {
    try {
      if (!exchange.streaming()) exchange.BeginStream(HeadersFor("application/x-ndjson"));
      exchange.Stream(ToJson(message) + "\n");
    } catch (const NetworkError&) {
      throw Cancelled();
    }
  };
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

void PostCompile(const ApiCall& call) {
  auto request = ReadJson<v1::CompileRequest>(call.exchange);
  request.set_report_only(true);
  call.service.Compile(call.caller, request, LinesTo<v1::CompileResponse>(call.exchange));
}

void PostEstimate(const ApiCall& call) {
  call.service.Estimate(call.caller, ReadJson<v1::EstimateRequest>(call.exchange),
                        LinesTo<v1::EstimateResponse>(call.exchange));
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
    } else if (name == "page_size") {
      request.set_page_size(static_cast<int>(std::min<int64_t>(ParseCount(value), INT32_MAX)));
    } else if (name == "page_token") {
      request.set_page_token(value);
    } else if (!name.empty()) {
      throw InputError("unknown parameter '{}'; choose from model, label, page_size, page_token", name);
    }
  }
  RespondWithJson(call, call.service.ListJobs(call.caller.tenant, request));
}

// Safe in a header and as a file's name.
std::string StemOf(const v1::Job& job) {
  return IdentifierFrom(std::filesystem::path(job.model_name()).stem().string());
}

void GetArtifact(const ApiCall& call) {
  const auto [job, result] = call.service.GetResult(call.caller.tenant, call.job_id);
  const bool raw = job.options().format() == v1::ARTIFACT_FORMAT_RAW;
  RespondWithFile(call, StemOf(job) + (raw ? "_npu.npz" : "_npu.tflite"), result.artifact());
}

void GetHeader(const ApiCall& call) {
  const auto [job, result] = call.service.GetResult(call.caller.tenant, call.job_id);
  const HeaderFacts facts = HeaderFactsOf(StemOf(job), result.report());
  RespondWithFile(call, StemOf(job) + ".h", FirmwareHeader(ViewOf(result.artifact()), facts));
}

void GetComparison(const ApiCall& call) {
  const auto [name, other_id] = SplitAtEquals(call.query);
  if (name != "before") throw InputError("name the other job with ?before=ID");
  const auto report_of = [&](const std::string& id) {
    return call.service.GetResult(call.caller.tenant, id).second.report();
  };
  RespondWithJson(call, Compare(report_of(other_id), report_of(call.job_id), std::nullopt));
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
    {"GET", "jobs/*", "GetJob",
     [](const ApiCall& call) { RespondWithJson(call, call.service.GetJob(call.caller.tenant, call.job_id)); }},
    {"GET", "jobs/*/artifact", "GetArtifact", GetArtifact},
    {"GET", "jobs/*/header", "GetHeader", GetHeader},
    {"GET", "jobs/*/comparison", "GetComparison", GetComparison},
    {"GET", "status", "GetStatus",
     [](const ApiCall& call) { RespondWithJson(call, call.service.GetStatus(call.caller.tenant)); }},
    {"GET", "example", "GetExample",
     [](const ApiCall& call) { RespondWithFile(call, "example.tflite", TextOf(ExampleNetwork())); }},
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
