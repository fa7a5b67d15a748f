#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "core/base/error.h"

namespace carina {

// gRPC's status codes, for code that does not link gRPC. compiler.proto says what each means here.
enum class Code : uint8_t {
  kOk = 0,
  kCancelled = 1,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
  kUnauthenticated = 16,
};

// As in "NOT_FOUND".
constexpr std::string_view NameOf(Code code) {
  constexpr std::string_view kNames[] = {
      "OK",        "CANCELLED",      "UNKNOWN",           "INVALID_ARGUMENT",   "DEADLINE_EXCEEDED",
      "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
      "ABORTED",   "OUT_OF_RANGE",   "UNIMPLEMENTED",     "INTERNAL",           "UNAVAILABLE",
      "DATA_LOSS", "UNAUTHENTICATED"};
  return static_cast<size_t>(code) < std::size(kNames) ? kNames[static_cast<size_t>(code)] : "UNKNOWN";
}

// A call that failed, in the server or in the client.
class StatusError : public Error {
 public:
  template <typename... Args>
  StatusError(Code code, fmt::format_string<Args...> format, Args&&... args)
      : Error(format, std::forward<Args>(args)...), code_(code) {}

  StatusError&& RetryAfter(std::chrono::milliseconds wait) && {
    retry_after_ = wait;
    return std::move(*this);
  }

  Code code() const { return code_; }
  // Zero unless waiting helps.
  std::chrono::milliseconds retry_after() const { return retry_after_; }

 private:
  Code code_;
  std::chrono::milliseconds retry_after_{0};
};

// The exception that is being handled, as a status.
StatusError CurrentStatus();

// The trailer that carries StatusError::retry_after().
inline constexpr char kRetryAfterKey[] = "retry-after-ms";

inline constexpr int kMaxEstimateTargets = 256;

// A size of piece at which the cost of each hardly counts.
inline constexpr size_t kChunkBytes = 1 << 20;

}  // namespace carina
