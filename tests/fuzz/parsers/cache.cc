// What the server reads back from its stores. The bytes are taken as a result, whose seal no mutation would keep
// right, and as a record of the job history.

#include <google/protobuf/stubs/logging.h>

#include "core/formats/firmware/header.h"
#include "proto/convert/compare.h"
#include "proto/convert/report.h"
#include "proto/convert/text.h"
#include "server/http/report_json.h"
#include "tests/fuzz/parsers/entry.h"
#include "tests/fuzz/parsers/small_service.h"

namespace carina::fuzz {
namespace {

class OneRecordLog : public server::JobLog {
 public:
  void Write(std::span<const server::JobRecord> /*records*/) override {}
  void Scan(const std::string& /*tenant*/, const std::string& /*last_id*/,
            const std::function<bool(std::string_view)>& visit) override {
    visit(record);
  }

  std::string record;
};

void TryAsResult(const std::string& bytes) {
  static SmallService small;
  small.cache.Put(small.job.result_key(), server::BlobOf(bytes));
  // What is no result is a miss, and would only be compiled again.
  if (server::FindResult(small.cache, small.job.result_key()) == nullptr) return;
  try {
    std::string id;
    small.service.Compile(small.caller, small.request, [&](const v1::CompileResponse& response, bool) {
      ToJson(response);
      if (response.has_job()) id = response.job().id();
    });
    const server::FinishedJob finished = small.service.GetResult(small.caller.tenant, id);
    server::WriteJsonWithReport(v1::GetJobResponse(), finished, [](std::string_view) {});
    finished.result->Abridged();
    const v1::Report report = finished.WholeReport();
    ToJson(Compare(report, report, std::nullopt));
    FirmwareHeader(ViewOf(std::string(finished.result->artifact())), HeaderFactsOf("model", report));
  } catch (const StatusError&) {
    return;
  } catch (const InputError&) {
    return;
  }
}

void TryAsRecord(const std::string& bytes) {
  static server::Metrics metrics;
  static OneRecordLog log;
  static server::History history(log, metrics);
  log.record = bytes;
  ToJson(history.List("default", {}));
}

}  // namespace
}  // namespace carina::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const google::protobuf::LogSilencer quiet;
  const std::string bytes(data, data + size);
  carina::fuzz::TryAsResult(bytes);
  carina::fuzz::TryAsRecord(bytes);
  return 0;
}
