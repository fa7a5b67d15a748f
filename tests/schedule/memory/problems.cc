#include "tests/schedule/memory/problems.h"

#include <algorithm>
#include <fstream>
#include <random>

namespace carina::test {
namespace {

class NetworkMaker {
 public:
  NetworkMaker(unsigned seed, bool overlaps) : random_(seed), overlaps_(overlaps), weights_(seed % 2 == 0) {}

  AllocationProblem Make(int layers) && {
    problem_.buffers.push_back({16 * 3000, {0, 1}});
    int map = 0;
    std::vector<int> skips;
    while (step_ < layers) {
      const int64_t size = random_() % 3 == 0 ? 16 * (200 + random_() % 3000) : problem_.buffers[map].size_bytes;
      const int64_t wide = size * (1 + random_() % 4);
      switch (random_() % 8) {
        case 0:
        case 1:
          map = Layer(size, {Layer(size, {Layer(wide, {Layer(wide, {map}, false)})}), map});
          break;
        case 2:
          map = Layer(size, {Layer(size / 32 * 16, {map}, false), Layer(size, {Layer(wide, {map}, false)})});
          break;
        case 3:
          if (skips.size() < 3 && random_() % 2 == 0) {
            skips.push_back(map);
            map = Layer(size, {map}, false);
          } else if (!skips.empty()) {
            map = Layer(size, {map, skips.back()});
            skips.pop_back();
          }
          break;
        default:
          map = Layer(size, {map});
      }
    }
    return std::move(problem_);
  }

 private:
  int Layer(int64_t size, const std::vector<int>& inputs, bool first_input_dies = true) {
    auto& buffers = problem_.buffers;
    if (weights_) {
      buffers.push_back({static_cast<int64_t>(16 * (1 + random_() % 300)), {std::max(step_ - 1, 0), step_ + 1}});
    }
    for (const int input : inputs) buffers[input].live.end = step_ + 1;
    const int output = static_cast<int>(buffers.size()), input = inputs[0];
    buffers.push_back({std::max<int64_t>(size, 16), {step_, step_ + 1}});
    ++step_;
    if (overlaps_ && first_input_dies) {
      const int64_t bytes = std::min(size, buffers[input].size_bytes) / 128 * 112;
      problem_.overlaps.push_back(step_ % 2 == 0 ? AllowedOverlap{output, input, bytes}
                                                 : AllowedOverlap{input, output, bytes});
    }
    return output;
  }

  std::mt19937 random_;
  bool overlaps_, weights_;
  AllocationProblem problem_;
  int step_ = 0;
};

}  // namespace

AllocationProblem NetworkProblem(unsigned seed, int layers, bool overlaps) {
  return NetworkMaker(seed, overlaps).Make(layers);
}

AllocationProblem ReadProblem(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::string header;
  std::getline(file, header);
  AllocationProblem problem;
  char comma = 0;
  for (int64_t id = 0, begin = 0, end = 0, size = 0; file >> id >> comma >> begin >> comma >> end >> comma >> size;) {
    problem.buffers.push_back({16 * size, {begin, end}});
  }
  return problem;
}

}  // namespace carina::test
