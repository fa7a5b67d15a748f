#include "proto/convert/status.h"

#include "proto/convert/text.h"

namespace carina {

StatusError CurrentStatus() {
  // A message travels in gRPC's trailers, which hold 8 KiB, and may quote a name of any length and encoding.
  const auto status = [](Code code, const std::exception& error) {
    return StatusError(code, "{}", ValidUtf8(std::string_view(error.what()).substr(0, 2000)));
  };
  try {
    throw;
  } catch (const StatusError& error) {
    return status(error.code(), error).RetryAfter(error.retry_after());
  } catch (const InputError& error) {
    return status(Code::kInvalidArgument, error);
  } catch (const Cancelled& error) {
    return status(Code::kCancelled, error);
  } catch (const std::bad_alloc&) {
    return {Code::kResourceExhausted, "the job ran out of memory"};
  } catch (const std::exception& error) {
    return status(Code::kInternal, error);
  }
}

}  // namespace carina
