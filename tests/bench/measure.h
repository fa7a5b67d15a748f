#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace carina::test {

// Of a whole process, from its start to its exit.
struct Cost {
  double seconds = HUGE_VAL;
  int64_t peak_bytes = 0;
  bool failed = false;
};

// Runs a command once more, and keeps the best time and the highest peak. Linux counts the caller's own peak into a
// child's, so the caller must have stayed small.
void Measure(std::vector<std::string> command, Cost& cost);

double GeometricMean(const std::vector<double>& values);

// The path of each .tflite file below a folder, by its name, if that has a match for `pattern`. A folder that has a
// model.tflite is that one network, and gives it its name.
std::map<std::string, std::string> FindModels(const std::string& folder, const std::string& pattern);

}  // namespace carina::test
