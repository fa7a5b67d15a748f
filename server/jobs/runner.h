#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "proto/convert/task.h"
#include "server/jobs/stored_result.h"
#include "server/store/store.h"

namespace carina::server {

struct Work {
  std::string key;  // Equal keys mean equal results, for the same tenant.
  Blob model;
  Task task;
};

using ProgressSink = std::function<void(const v1::Progress&)>;

// The seam between job logic and the compiler. Thread-safe.
class Runner {
 public:
  virtual ~Runner() = default;

  // Returns promptly once `stop` is requested. A failure is a result with a code, or an exception.
  virtual std::shared_ptr<const StoredResult> Run(const Work& work, const std::stop_token& stop,
                                                  const ProgressSink& on_progress) = 0;
};

}  // namespace carina::server
