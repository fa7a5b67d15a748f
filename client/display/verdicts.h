#pragma once

#include <string>

#include "carina/v1/verdicts.pb.h"

namespace carina::client {

using Verdicts = google::protobuf::RepeatedPtrField<v1::Verdict>;

// For people. `heading` is that of the names.
std::string VerdictTable(const std::string& heading, const Verdicts& verdicts);

// For spreadsheets, with plain numbers.
std::string VerdictCsv(const Verdicts& verdicts);

// A test case for each entry: a missed gate or budget is a failure, and anything else that went wrong an error.
std::string JunitOf(const std::string& suite, const v1::Batch& batch);

}  // namespace carina::client
