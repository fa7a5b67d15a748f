// All that a peer sends on one connection, through the HTTP server on loopback and the JSON API. In the bytes, "@job"
// stands for the id of a finished job and "@model" for its model's digest.

// Boost 1.74's Asio uses std::exchange without including this.
#include <utility>
//
#include <boost/algorithm/string/replace.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>

#include "server/http/http_server.h"
#include "tests/fuzz/parsers/entry.h"
#include "tests/fuzz/parsers/small_service.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace carina;
  namespace asio = boost::asio;
  static fuzz::SmallService small;
  static const server::HttpServer kHttp(small.service, small.metrics,
                                        {.address = {"127.0.0.1", 0}, .pages = {{"/index.html", "A page"}}});
  static asio::io_context io;

  // Keeps the job among the newest, and its result in the cache.
  small.history.Append(small.caller.tenant, small.job);
  small.cache.Get(small.job.result_key());
  std::string requests(data, data + size);
  boost::replace_all(requests, "@job", small.job.id());
  boost::replace_all(requests, "@model", small.job.model_digest());

  asio::ip::tcp::socket socket(io);
  socket.connect({asio::ip::address_v4::loopback(), static_cast<uint16_t>(kHttp.port())});
  boost::system::error_code closed;  // The server may do so at any time.
  asio::write(socket, asio::buffer(requests), closed);
  socket.shutdown(asio::socket_base::shutdown_send, closed);
  std::string replies;
  asio::read(socket, asio::dynamic_buffer(replies), closed);

  const bool has_fault =
      replies.starts_with("HTTP/1.1 500") || replies.find(R"("status":"INTERNAL")") != std::string::npos;
  CARINA_CHECK(!has_fault, "{}", replies);
  return 0;
}
