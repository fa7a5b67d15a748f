#pragma once

#include <map>
#include <vector>

#include "core/layers/lower/values.h"

namespace carina {

// Copies each variable's new contents into it as soon as nothing reads them or the old ones any more, which frees their
// buffer. Very small variables wait for the end.
class WriteBack {
 public:
  // The variables have their places in `values` already.
  WriteBack(const Graph& graph, Emitter& emitter, Values& values);

  // Call it when the graph's inputs are defined, and then after each operation.
  void Begin();
  void After(OpId operation);
  void End();

 private:
  struct Pending {
    const Variable* variable = nullptr;
    int64_t due = -1;  // The operation after which it is written.
  };

  void Note(ValueId value);
  bool IsShift(const View& from, const View& to) const;
  void WriteThoseDue(int64_t operation);
  void Write(const Variable& variable);

  const Graph& graph_;
  Emitter& emitter_;
  Values& values_;
  std::vector<int64_t> last_reader_;              // By value.
  std::map<npu::BufferId, Pending> pending_;      // By the variable's buffer.
  std::multimap<int64_t, npu::BufferId> agenda_;  // When each was due, at some time.
  std::multimap<ValueId, const Variable*> by_new_contents_;
};

}  // namespace carina
