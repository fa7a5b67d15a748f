#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "server/http/exchange.h"
#include "server/jobs/service.h"

namespace carina::server {

struct HttpSettings {
  Address address;
  std::shared_ptr<TlsContext> tls;
  // The names under which the dashboard and the API may be reached, beside localhost and IP addresses. Refusing others
  // keeps a web page from reaching this server by pointing its own name at it.
  std::vector<std::string> host_names;
  std::chrono::milliseconds patience{10'000};
  size_t max_connections = 256;
  std::map<std::string, std::string_view, std::less<>> pages;  // The dashboard's files, by path.
};

// Serves the probes, the metrics, the JSON API and the dashboard.
class HttpServer {
 public:
  // Throws InputError if the address cannot be had.
  HttpServer(Service& service, const Metrics& metrics, HttpSettings settings);

  int port() const { return listener_.port(); }

  void ReplaceTls(std::shared_ptr<TlsContext> tls) { listener_.ReplaceTls(std::move(tls)); }
  void TurnUnready() { ready_ = false; }
  // Refuses new calls of the API, and waits for the open ones until `deadline`.
  void Drain(std::chrono::system_clock::time_point deadline);

 private:
  void Handle(Exchange& exchange);
  void CheckOrigin(const Exchange& exchange) const;
  void ServeCall(Exchange& exchange);

  Service& service_;
  const Metrics& metrics_;
  const HttpSettings settings_;
  std::atomic<bool> ready_ = true, draining_ = false;
  std::atomic<int> open_calls_ = 0;
  Listener listener_;
};

}  // namespace carina::server
