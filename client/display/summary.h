#pragma once

#include <cstdio>
#include <string>

#include "carina/v1/compiler.pb.h"

namespace carina::client {

// Writes to standard error how long each pass took, and what it changed.
void PrintPasses(const v1::Progress& progress);

// Writes warnings to standard error, and unless `quiet` also notes.
void PrintDiagnostics(const v1::Progress& progress, bool quiet);

// A few lines: latency, SRAM, flash, what stayed on the CPU, and the first advice. It is tinted to suit `stream`.
std::string SummaryOf(const v1::Report& report, std::FILE* stream);

// A row for each layer.
std::string LayerTableOf(const v1::Report& report);

// As in "8x8x16".
std::string ShapeOf(const v1::Layer& layer);

}  // namespace carina::client
