#pragma once

#include <string>

#include "carina/v1/inspection.pb.h"

namespace carina::client {

// What `carina inspect` prints.
std::string InspectionText(const v1::Inspection& inspection);

}  // namespace carina::client
