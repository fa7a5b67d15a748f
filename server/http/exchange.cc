#include "server/http/exchange.h"

// Boost 1.74's Asio uses std::exchange without including this.
#include <utility>
//
#include <boost/asio/write.hpp>
#include <boost/beast/core/buffers_prefix.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>
#include <optional>

#include "server/store/blob.h"

namespace carina::server {
namespace {

namespace http = boost::beast::http;

constexpr uint32_t kMaxHeaderBytes = 16 << 10;

std::string_view StandardView(boost::beast::string_view text) { return {text.data(), text.size()}; }

// A socket as one of Beast's streams. Its failures are exceptions, so the error codes are only those of HTTP.
class BeastStream {
 public:
  BeastStream(Socket& socket, std::chrono::milliseconds patience) : socket_(socket), patience_(patience) {}

  template <typename Buffers, typename... Code>
  size_t read_some(const Buffers& buffers, Code&... code) {  // NOLINT(readability-identifier-naming)
    (code.clear(), ...);
    const boost::asio::mutable_buffer first = *boost::asio::buffer_sequence_begin(buffers);
    return socket_.ReadSome({static_cast<char*>(first.data()), first.size()});
  }

  // The small parts of a header or a chunk go out together.
  template <typename Buffers, typename... Code>
  size_t write_some(const Buffers& buffers, Code&... code) {  // NOLINT(readability-identifier-naming)
    (code.clear(), ...);
    const std::string piece = boost::beast::buffers_to_string(boost::beast::buffers_prefix(kPieceBytes, buffers));
    socket_.ExpireAfter(patience_);
    socket_.Write(piece);
    return piece.size();
  }

 private:
  Socket& socket_;
  const std::chrono::milliseconds patience_;
};

class BeastExchange : public Exchange {
 public:
  BeastExchange(Socket& socket, boost::beast::flat_buffer& unparsed, std::chrono::milliseconds patience)
      : socket_(socket), stream_(socket, patience), unparsed_(unparsed), patience_(patience) {
    parser_.header_limit(kMaxHeaderBytes);
    parser_.body_limit(UINT64_MAX);  // Each handler has its own.
    socket_.ExpireAfter(patience_);
    boost::beast::error_code error;
    http::read_header(stream_, unparsed_, parser_, error);
    RefuseIfMalformed(error);
  }

  std::string_view method() const override { return StandardView(parser_.get().method_string()); }
  std::string_view target() const override { return StandardView(parser_.get().target()); }
  std::string_view header(std::string_view name) const override {
    return StandardView(parser_.get()[{name.data(), name.size()}]);
  }
  Socket& socket() override { return socket_; }
  int64_t body_bytes() const override {
    return static_cast<int64_t>(std::min<uint64_t>(parser_.content_length().value_or(0), INT64_MAX));
  }

  std::string ReadBody() override {
    if (!std::exchange(body_begun_, true) &&
        boost::beast::iequals(parser_.get()[http::field::expect], "100-continue")) {
      http::write(stream_, http::response<http::empty_body>(http::status::continue_, 11));
    }
    std::string piece(kPieceBytes, '\0');
    http::buffer_body::value_type& room = parser_.get().body();
    room.data = piece.data();
    room.size = piece.size();
    socket_.ExpireAfter(patience_);
    boost::beast::error_code error;
    if (!parser_.is_done()) http::read(stream_, unparsed_, parser_, error);
    RefuseIfMalformed(error);
    piece.resize(piece.size() - room.size);
    return piece;
  }

  void Respond(int status, const Headers& headers, std::string_view body) override {
    WriteHead(status, headers, body.size());
    if (method() != "HEAD") Write(body);
  }

  void BeginStream(const Headers& headers, std::optional<size_t> length) override {
    WriteHead(200, headers, length);
    is_chunked_ = !length;
    streaming_ = true;
  }
  void Stream(std::string_view piece) override {
    if (!is_chunked_) return Write(piece);
    if (!piece.empty()) boost::asio::write(stream_, http::make_chunk(boost::asio::buffer(piece)));
  }
  bool streaming() const override { return streaming_; }

  // Returns whether the connection can carry another request.
  bool Finish() {
    if (is_chunked_) boost::asio::write(stream_, http::make_chunk_last());
    if (parser_.is_done()) return parser_.keep_alive();
    // Closing with unread data resets the connection, and the peer may then lose our refusal. So let it see that first.
    socket_.ExpireAfter(std::chrono::seconds(1));
    for (std::string ignored(kPieceBytes, '\0'); !socket_.PeerHasClosed();) socket_.ReadSome(ignored);
    return false;
  }

 private:
  void RefuseIfMalformed(boost::beast::error_code error) {
    if (!error || error == http::error::need_buffer) return;
    WriteHead(error == http::error::header_limit ? 431 : 400, {}, 0);
    throw NetworkError("{}", error.message());
  }

  void WriteHead(int status, const Headers& headers, std::optional<size_t> length) {
    http::response<http::empty_body> head(static_cast<http::status>(status), 11);
    for (const auto& [name, value] : headers) head.insert(name, value);
    head.keep_alive(parser_.is_done() && parser_.keep_alive());
    length ? head.content_length(*length) : head.chunked(true);
    http::response_serializer<http::empty_body> serializer(head);
    http::write_header(stream_, serializer);
  }

  void Write(std::string_view bytes) { boost::asio::write(stream_, boost::asio::buffer(bytes)); }

  Socket& socket_;
  BeastStream stream_;
  boost::beast::flat_buffer& unparsed_;
  const std::chrono::milliseconds patience_;
  http::request_parser<http::buffer_body> parser_;
  bool body_begun_ = false, streaming_ = false, is_chunked_ = false;
};

}  // namespace

void ServeExchanges(Socket& socket, std::chrono::milliseconds patience, const std::function<void(Exchange&)>& handle) {
  // The limit also bounds the line that begins a chunk.
  boost::beast::flat_buffer unparsed(kPieceBytes);
  unparsed.reserve(kPieceBytes);
  for (bool again = true; again;) {
    BeastExchange exchange(socket, unparsed, patience);
    handle(exchange);
    again = exchange.Finish();
  }
}

}  // namespace carina::server
