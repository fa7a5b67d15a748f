#pragma once

// A Result as the cache holds it: protobuf's bytes. The artifact and the lists of the report can be very large, so they
// are never decoded whole. They are handed on in pieces, straight from the blob.

#include <functional>
#include <memory>
#include <optional>

#include "proto/convert/task.h"
#include "server/store/blob.h"

namespace carina::server {

// With the artifact's digest, and the report's longest lists apart from the rest.
std::string EncodeResult(Result result);

class StoredResult {
 public:
  // Null if the blob is no Result.
  static std::shared_ptr<const StoredResult> Open(Blob blob, bool is_hit = false);
  static std::shared_ptr<const StoredResult> Of(Result result) { return Open(BlobOf(EncodeResult(std::move(result)))); }

  const Blob& blob() const { return blob_; }
  // The code, the message, the artifact's digest, and the report without its lists.
  const Result& head() const { return head_; }
  Code code() const { return static_cast<Code>(head_.code()); }
  std::string_view artifact() const { return artifact_; }  // A part of the blob.
  int cpu_operator_count() const { return cpu_operator_count_; }
  // Of the whole report, encoded.
  int64_t report_bytes() const { return std::ssize(report_) + std::ssize(lists_); }

  // The fields of a report that list messages.
  static const std::vector<const google::protobuf::FieldDescriptor*>& Lists();

  // Hands over the entries of one list, or of all, as encoded Reports that are small enough to decode and print.
  void ForEachPiece(std::optional<int> field_number, const TextSink& use) const;
  // Hands over each encoded entry of a list, for as long as `use` returns true.
  void ForEachEntry(int field_number, const std::function<bool(std::string_view)>& use) const;

  // Without its artifact, and with as much of the lists as one message can hold, the most useful first.
  std::shared_ptr<const StoredResult> Abridged() const;

 private:
  // For as long as it returns true, calls `use` with the whole field of each entry, and with its contents.
  template <typename Use>
  void Walk(std::optional<int> field_number, const Use& use) const;

  Blob blob_;
  Result head_;
  std::string_view artifact_, report_, lists_;
  int cpu_operator_count_ = 0;
};

// What gRPC's default limit of 4 MiB leaves for a report, beside a job.
inline constexpr int64_t kMaxReportBytes = 3 << 20;

// A job, and its result unless that has left the cache.
struct FinishedJob {
  v1::Job job;
  std::shared_ptr<const StoredResult> result;

  // Without the lists.
  v1::Report ReportHead() const;
  // These take memory in step with report_bytes(). The second throws StatusError if the report is damaged.
  std::string EncodedReport() const;
  v1::Report WholeReport() const;
};

// Throws StatusError if the piece is damaged.
void MergePiece(std::string_view piece, google::protobuf::Message& message);

}  // namespace carina::server
