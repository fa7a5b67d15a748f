#pragma once

#include "server/jobs/stored_result.h"

namespace carina::server {

// Writes the JSON of `envelope` with the job's report as its field "report", and a line's end. The report's lists are
// printed a few entries at a time, so any size takes little memory.
void WriteJsonWithReport(const google::protobuf::Message& envelope, const FinishedJob& finished, const TextSink& write);

}  // namespace carina::server
