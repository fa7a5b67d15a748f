#pragma once

#include <cstddef>
#include <cstdint>

// What libFuzzer calls with each input. A crash, a sanitiser's report or an exception is a finding.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);
