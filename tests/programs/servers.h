#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tests/programs/process.h"

namespace carina::test {

// carina-server on loopback, with a cache of its own, ready for calls. It runs in `folder()`.
class ServerProcess {
 public:
  explicit ServerProcess(std::string options = "");

  // Kills it if need be, and starts it again on the same ports and cache.
  void Restart();

  Process& process() { return *process_; }
  const TempFolder& folder() const { return folder_; }
  const std::string& address() const { return address_; }  // Of gRPC.
  const std::string& url() const { return url_; }          // Without a final slash.

  // The value of a series, as in `carina_cache_bytes{tier="disk"}`; 0 if it is absent.
  double Metric(const std::string& series) const;
  void AwaitMetric(const std::string& series, double value) const;

  // The most memory that it has had, mapped files included.
  int64_t PeakBytes() const;

  std::vector<pid_t> Workers() const;
  void SignalWorkers(int signal) const;

 private:
  std::string options_;
  TempFolder folder_;
  std::string address_ = "127.0.0.1:0", url_ = "http://127.0.0.1:0";
  std::unique_ptr<Process> process_;
};

// redis-server on loopback, which saves nothing. `options` may use {port} and {other_port}.
class RedisProcess {
 public:
  explicit RedisProcess(std::string options = "--port {port}", std::string config_file = "");

  void Stop() { process_ = nullptr; }
  // Empty, on the same port.
  void Restart();

  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }

 private:
  std::string options_, config_file_;
  int port_;
  TempFolder folder_;
  std::unique_ptr<Process> process_;
};

// Writes ca.pem, and NAME.pem and NAME.key that it signs for each name. They are good for 127.0.0.1.
void MakeCertificates(const TempFolder& folder, const std::vector<std::string>& names);

}  // namespace carina::test
