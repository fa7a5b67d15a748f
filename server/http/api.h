#pragma once

#include "server/http/exchange.h"
#include "server/jobs/service.h"

namespace carina::server {

inline constexpr std::string_view kApiPrefix = "/api/v1/";

// Answers a request below kApiPrefix: the calls of compiler.proto, as JSON.
void ServeApi(Service& service, Exchange& exchange);

// The headers of every response, with this type.
Headers HeadersFor(const std::string& content_type);

// {"error": {"code": 5, "status": "NOT_FOUND", "message": "..."}}, as the response or as the last line of its stream.
void RespondWithError(Exchange& exchange, const StatusError& error);

}  // namespace carina::server
