#include "server/http/report_json.h"

#include <algorithm>

#include "proto/convert/text.h"

namespace carina::server {
namespace {

// The place between the brackets of an empty list, in the JSON of a report. Within a string its quotes would be
// escaped.
size_t PlaceOfList(const std::string& json, const google::protobuf::FieldDescriptor& list) {
  const std::string opening = fmt::format(R"("{}":[)", list.name());
  const size_t at = json.find(opening + "]");
  CARINA_CHECK(at != std::string::npos, "the JSON of a report lacks {}", list.name());
  return at + opening.size();
}

}  // namespace

void WriteJsonWithReport(const google::protobuf::Message& envelope, const FinishedJob& finished,
                         const TextSink& write) {
  static const std::string kEmptyReport = ToJson(v1::Report());
  const std::string head = ToJson(finished.ReportHead());
  std::vector<std::pair<size_t, const google::protobuf::FieldDescriptor*>> lists;
  for (const auto* list : StoredResult::Lists()) lists.emplace_back(PlaceOfList(head, *list), list);
  std::ranges::sort(lists);

  std::string text = ToJson(envelope);
  text.pop_back();
  text += text == "{" ? R"("report":)" : R"(,"report":)";
  size_t printed = 0;
  for (const auto& [place, list] : lists) {
    text += head.substr(printed, place - printed);
    printed = place;
    const size_t start = PlaceOfList(kEmptyReport, *list);
    bool is_first = true;
    finished.result->ForEachPiece(list->number(), [&](std::string_view piece) {
      v1::Report entries;
      MergePiece(piece, entries);
      const std::string json = ToJson(entries);
      if (!std::exchange(is_first, false)) text += ',';
      text.append(json, start, json.size() - kEmptyReport.size());
      if (text.size() >= kPieceBytes / 2) write(std::exchange(text, {}));
    });
  }
  write(text + head.substr(printed) + "}\n");
}

}  // namespace carina::server
