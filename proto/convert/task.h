#pragma once

// The one road from the API's options to the compiler, taken in process and in the server's workers alike.

#include <functional>
#include <stop_token>
#include <string_view>

#include "carina/internal/v1/task.pb.h"
#include "carina/v1/compiler.pb.h"
#include "core/base/bytes.h"
#include "core/base/executor.h"
#include "core/options.h"

namespace carina {

using internal::v1::Result;
using internal::v1::Task;

// The most that any NPU allows for CompileOptions.max_block_dependency.
inline constexpr int kMaxBlockDependency = 7;

Edges EdgesOf(const v1::CompileOptions& options);
EdgeLayout LayoutOf(v1::Layout layout);

// The TFLite operator type that "CONV_2D", "conv_2d" or "Conv2D" stands for. Throws InputError.
std::string OperatorTypeNamed(const std::string& name);

// `target` is TargetOf(options). Throws InputError.
Task MakeTask(const v1::CompileOptions& options, const v1::Target& target);

// The core's form of a task.
CompileOptions OptionsOf(const Task& task);

// Either member may be empty.
struct TaskEvents {
  std::function<void(const v1::Progress&)> on_progress;
  std::function<void(std::string_view pass, std::string_view text)> on_dump;
};

// A failure is a result with a code. It has no artifact digest. `model` must be aligned to 8 bytes.
Result RunTask(ByteView model, const Task& task, Executor& executor, const std::stop_token& stop,
               const TaskEvents& events);

// The exception that is being handled.
Result CurrentFailure();

// Throws the StatusError of a failure.
void ThrowIfFailed(const Result& result);

}  // namespace carina
