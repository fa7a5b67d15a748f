#pragma once

// A folder of inputs, with the outputs or labels that they should give. docs/verifying.md has its layout.

#include <filesystem>
#include <string>

#include "carina/v1/inspection.pb.h"
#include "core/check/verify/edge_match.h"

namespace carina::client {

// Simulates every sample. Throws InputError, with the path, for a file that does not suit the model.
v1::DataSetScore ScoreDataSet(const std::filesystem::path& folder, const Source& source,
                              const verify::Artifact& artifact, verify::EdgeLayouts layouts);

std::string DataSetText(const v1::DataSetScore& score);

}  // namespace carina::client
