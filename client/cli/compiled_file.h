#pragma once

// A compiled file of any compiler, on the target that the user names.

#include <string>
#include <vector>

#include "carina/v1/report.pb.h"
#include "core/check/verify/artifact.h"

namespace carina::client {

// Whether a compiler wrote it. A file in which nothing runs on the NPU still has the compiler's memory plan.
bool IsCompiled(const verify::Artifact& artifact);

// Fills in what the options leave open and the file tells: the NPU, and whether that has SRAM of its own.
v1::CompileOptions OptionsForFile(const verify::Artifact& artifact, v1::CompileOptions options);

// Its figures, with no layers. Throws InputError if it is for another NPU, and sim::Fault if a stream is malformed.
v1::Report ReportOfFile(const verify::Artifact& artifact, int64_t file_bytes, const v1::Target& target);

// A sentence for each reason why it will not run there.
std::vector<std::string> ObstaclesOfFile(const verify::Artifact& artifact, int64_t file_bytes,
                                         const v1::Target& target);

}  // namespace carina::client
