#include "server/jobs/stored_result.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>

#include "proto/convert/digest.h"

namespace carina::server {
namespace {

using google::protobuf::internal::WireFormatLite;

// For as long as it returns true, calls `use` with each field's number, its whole bytes, and its contents if it has a
// length. Returns false if the message is damaged.
template <typename Use>
bool ForEachField(const BlobBytes& blob, std::string_view message, const Use& use) {
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(message.data()),
                                            static_cast<int>(message.size()));
  size_t dropped = 0;
  for (size_t begin = 0; begin < message.size(); begin = in.CurrentPosition()) {
    const uint32_t tag = in.ReadTag();
    int length = 0;
    const bool has_length = WireFormatLite::GetTagWireType(tag) == WireFormatLite::WIRETYPE_LENGTH_DELIMITED;
    if (has_length ? !in.ReadVarintSizeAsInt(&length) || !in.Skip(length) : !WireFormatLite::SkipField(&in, tag))
      return false;
    const size_t end = in.CurrentPosition();
    const bool goes_on = use(WireFormatLite::GetTagFieldNumber(tag), message.substr(begin, end - begin),
                             message.substr(end - length, length));
    const bool is_last = !goes_on || end == message.size();
    if (end - dropped > kMaxHeapBlobBytes || (is_last && dropped > 0)) {
      blob.Drop(message.substr(dropped, end - dropped));
      dropped = end;
    }
    if (!goes_on) break;
  }
  return true;
}

bool IsList(int field_number) {
  return std::ranges::any_of(StoredResult::Lists(), [&](const auto* list) { return list->number() == field_number; });
}

bool IsKeptApart(int field_number) {
  return field_number == v1::Report::kLayersFieldNumber || field_number == v1::Report::kTransfersFieldNumber ||
         field_number == v1::Report::kBuffersFieldNumber;
}

}  // namespace

std::string EncodeResult(Result result) {
  if (result.code() != 0) return result.SerializeAsString();
  result.set_artifact_digest(Digest(result.artifact()));
  v1::Report& report = *result.mutable_report();
  v1::Report lists;
  lists.mutable_layers()->Swap(report.mutable_layers());
  lists.mutable_transfers()->Swap(report.mutable_transfers());
  lists.mutable_buffers()->Swap(report.mutable_buffers());
  result.set_report_lists(lists.SerializeAsString());
  return result.SerializeAsString();
}

std::shared_ptr<const StoredResult> StoredResult::Open(Blob blob, bool is_hit) {
  auto stored = std::make_shared<StoredResult>();
  std::string head, report_head;
  const auto sort_result = [&](int number, std::string_view field, std::string_view contents) {
    if (number == Result::kArtifactFieldNumber) {
      stored->artifact_ = contents;
    } else if (number == Result::kReportFieldNumber) {
      stored->report_ = contents;
    } else if (number == Result::kReportListsFieldNumber) {
      stored->lists_ = contents;
    } else {
      head += field;
    }
    return true;
  };
  const auto sort_report = [&](int number, std::string_view field, std::string_view /*contents*/) {
    if (!IsList(number)) report_head += field;
    if (number == v1::Report::kCpuOperatorsFieldNumber) ++stored->cpu_operator_count_;
    return true;
  };
  if (!ForEachField(*blob, blob->text(), sort_result) || !ForEachField(*blob, stored->report_, sort_report) ||
      !stored->head_.ParseFromString(head) || !stored->head_.mutable_report()->ParseFromString(report_head))
    return nullptr;
  stored->head_.mutable_report()->set_cache_hit(is_hit);
  stored->blob_ = std::move(blob);
  return stored;
}

const std::vector<const google::protobuf::FieldDescriptor*>& StoredResult::Lists() {
  static const auto kLists = [] {
    std::vector<const google::protobuf::FieldDescriptor*> lists;
    for (int index = 0; index < v1::Report::descriptor()->field_count(); ++index) {
      const auto* field = v1::Report::descriptor()->field(index);
      if (field->is_repeated() && field->message_type() != nullptr) lists.push_back(field);
    }
    return lists;
  }();
  return kLists;
}

template <typename Use>
void StoredResult::Walk(std::optional<int> field_number, const Use& use) const {
  const auto filter = [&](int number, std::string_view field, std::string_view entry) {
    return (field_number ? number != *field_number : !IsList(number)) || use(field, entry);
  };
  const bool is_whole = (field_number && IsKeptApart(*field_number)) || ForEachField(*blob_, report_, filter);
  if (!is_whole || ((!field_number || IsKeptApart(*field_number)) && !ForEachField(*blob_, lists_, filter)))
    throw StatusError(Code::kDataLoss, "a cached report is damaged");
}

void StoredResult::ForEachPiece(std::optional<int> field_number, const TextSink& use) const {
  std::string piece;
  Walk(field_number, [&](std::string_view field, std::string_view /*entry*/) {
    piece += field;
    if (piece.size() >= kPieceBytes / 4) use(std::exchange(piece, {}));
    return true;
  });
  if (!piece.empty()) use(piece);
}

void StoredResult::ForEachEntry(int field_number, const std::function<bool(std::string_view)>& use) const {
  Walk(field_number, [&](std::string_view /*field*/, std::string_view entry) { return use(entry); });
}

std::shared_ptr<const StoredResult> StoredResult::Abridged() const {
  std::vector<int> order;
  for (const auto* list : Lists()) order.push_back(list->number());
  // The lists that stay short come first, then those on operators, and the longest last.
  const auto rank = [](int number) {
    const bool is_short = number == v1::Report::kFrontFieldNumber || number == v1::Report::kAdviceFieldNumber;
    return is_short ? 0 : (IsKeptApart(number) ? 2 : 1);
  };
  std::ranges::stable_sort(order, {}, rank);
  Result shorter = head_;
  shorter.mutable_report()->set_abridged(true);
  std::string report = shorter.report().SerializeAsString(), lists;
  for (const int number : order) {
    Walk(number, [&](std::string_view field, std::string_view /*entry*/) {
      if (std::ssize(report) + std::ssize(lists) + std::ssize(field) > kMaxReportBytes) return false;
      (IsKeptApart(number) ? lists : report) += field;
      return true;
    });
  }
  shorter.clear_report();
  shorter.set_report_lists(std::move(lists));
  Result::GetReflection()->MutableUnknownFields(&shorter)->AddLengthDelimited(Result::kReportFieldNumber, report);
  return Open(BlobOf(shorter.SerializeAsString()), head_.report().cache_hit());
}

v1::Report FinishedJob::ReportHead() const {
  v1::Report report = result->head().report();
  *report.mutable_target() = job.target();
  report.set_cache_hit(job.cache_hit());
  return report;
}

std::string FinishedJob::EncodedReport() const {
  std::string report = ReportHead().SerializeAsString();
  report.reserve(report.size() + result->report_bytes());
  result->ForEachPiece(std::nullopt, [&](std::string_view piece) { report += piece; });
  return report;
}

v1::Report FinishedJob::WholeReport() const {
  v1::Report report = ReportHead();
  result->ForEachPiece(std::nullopt, [&](std::string_view piece) { MergePiece(piece, report); });
  return report;
}

void MergePiece(std::string_view piece, google::protobuf::Message& message) {
  if (!message.MergeFromString(std::string(piece))) throw StatusError(Code::kDataLoss, "a cached report is damaged");
}

}  // namespace carina::server
