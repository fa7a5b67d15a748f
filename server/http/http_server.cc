#include "server/http/http_server.h"

#include <algorithm>
#include <thread>

#include "core/config/spelling.h"
#include "server/http/api.h"

namespace carina::server {
namespace {

std::string ContentTypeOf(std::string_view path) {
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  return path.ends_with(".svg") ? "image/svg+xml" : "text/html; charset=utf-8";
}

}  // namespace

HttpServer::HttpServer(Service& service, const Metrics& metrics, HttpSettings settings)
    : service_(service),
      metrics_(metrics),
      settings_(std::move(settings)),
      listener_(settings_.address, settings_.tls, settings_.max_connections, [this](Socket& socket) {
        ServeExchanges(socket, settings_.patience, [this](Exchange& exchange) { Handle(exchange); });
      }) {}

void HttpServer::Drain(std::chrono::system_clock::time_point deadline) {
  draining_ = true;
  while (open_calls_ > 0 && std::chrono::system_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

void HttpServer::Handle(Exchange& exchange) {
  const std::string_view path = exchange.target().substr(0, exchange.target().find('?'));
  // Probes and scrapers come under any name, and learn nothing of any tenant.
  if (path == "/metrics") return exchange.Respond(200, HeadersFor("text/plain; version=0.0.4"), metrics_.Text());
  if (path == "/healthz" || path == "/readyz") {
    const bool good = path == "/healthz" || ready_;
    return exchange.Respond(good ? 200 : 503, HeadersFor("text/plain"), good ? "ok\n" : "stopping\n");
  }
  try {
    CheckOrigin(exchange);
  } catch (const InputError&) {
    return RespondWithError(exchange, {Code::kPermissionDenied, "{}", CurrentStatus().what()});
  }
  if (path.starts_with(kApiPrefix)) return ServeCall(exchange);
  const auto page = settings_.pages.find(path == "/" ? "/index.html" : path);
  if (page == settings_.pages.end()) return RespondWithError(exchange, {Code::kNotFound, "there is no such page"});
  exchange.Respond(200, HeadersFor(ContentTypeOf(page->first)), page->second);
}

void HttpServer::CheckOrigin(const Exchange& exchange) const {
  const std::string_view host = exchange.header("Host");
  const Address address = ParseAddress(host, 0);
  const auto is_host = [&](std::string_view name) { return SameName(name, address.host); };
  if (!address.IsNumeric() && !is_host("localhost") && std::ranges::none_of(settings_.host_names, is_host)) {
    throw InputError("this server is not known as '{}'; its operator can allow that with --http-host", address.host);
  }
  // A proxy in front may end TLS, so either scheme is this server's.
  const std::string_view origin = exchange.header("Origin");
  const bool same_origin = origin.empty() || SameName(origin, fmt::format("http://{}", host)) ||
                           SameName(origin, fmt::format("https://{}", host));
  // Browsers send no Origin with an image or a script, but they do say that it is for another site.
  const bool other_site = exchange.header("Sec-Fetch-Site").ends_with("-site");
  if (!same_origin || (other_site && exchange.target().starts_with(kApiPrefix))) {
    throw InputError("requests from another origin are refused");
  }
}

void HttpServer::ServeCall(Exchange& exchange) {
  ++open_calls_;
  const auto close = [](std::atomic<int>* calls) { --*calls; };
  const std::unique_ptr<std::atomic<int>, decltype(close)> open(&open_calls_, close);
  if (draining_) return RespondWithError(exchange, {Code::kUnavailable, "the server is stopping"});
  ServeApi(service_, exchange);
}

}  // namespace carina::server
