#pragma once

// The client library: one interface to the compiler, in this process or on a server. Both give the same bytes.

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

#include "carina/v1/compiler.pb.h"
#include "core/base/bytes.h"
#include "proto/convert/status.h"

namespace carina::client {

// A model, and how its jobs should be treated.
struct Request {
  ByteView model;  // Aligned to 8 bytes.
  std::string model_name;
  std::map<std::string, std::string> labels;
  v1::Priority priority = v1::PRIORITY_INTERACTIVE;
  std::stop_token stop;
};

// Called on the thread that called Compile(). Any member may be empty. After a retry, progress starts again.
struct Observer {
  std::function<void(const v1::QueueState&)> on_queue;
  std::function<void(const v1::Progress&)> on_progress;
  std::function<void(std::string_view pass, std::string_view text)> on_dump;  // In process only.
};

struct Compilation {
  v1::Report report;
  std::string artifact;
  std::string job_id;  // Empty in process.
};

// Thread-safe. Failures throw StatusError.
class Compiler {
 public:
  virtual ~Compiler() = default;

  virtual Compilation Compile(const Request& request, const v1::CompileOptions& options,
                              const Observer& observer = {}) = 0;

  // One response for each target, in their order. A target that fails says so in its job, and does not throw.
  virtual std::vector<v1::EstimateResponse> Estimate(const Request& request,
                                                     std::span<const v1::CompileOptions> targets) = 0;
};

struct Connection {
  // HOST:PORT, a list of IPv4 addresses with ports, or any gRPC target. Calls are spread over all its addresses.
  std::string server;
  std::string token;
  bool tls = false;
  std::string tls_ca, tls_certificate, tls_key;  // PEM text. Any of them implies `tls`.
  // For how long a call is retried: while no server has ever answered, after one has, and while one says it is busy.
  std::chrono::milliseconds connect_patience{2'000}, outage_patience{30'000}, busy_patience{300'000};
  // A silent server is pinged this often, and is given up if it takes as long again to answer.
  std::chrono::milliseconds keep_alive{20'000};
  // Sends the token beyond this machine without TLS, because a proxy or a mesh encrypts.
  bool allow_plaintext_tokens = false;

  bool uses_tls() const { return tls || !tls_ca.empty() || !tls_certificate.empty(); }
};

// From CARINA_SERVER, CARINA_TOKEN, CARINA_TLS, CARINA_ALLOW_PLAINTEXT_TOKENS and the files that CARINA_TLS_CA,
// CARINA_CLIENT_CERT and CARINA_CLIENT_KEY name. Throws InputError.
Connection ConnectionFromEnvironment();

// `threads` of 0 means one for each core.
std::unique_ptr<Compiler> MakeLocalCompiler(int threads = 0);

// Sends a model only if the server lacks it, retries with back-off, and checks each artifact against its digest.
std::unique_ptr<Compiler> MakeRemoteCompiler(const Connection& connection);

// gRPC writes to standard error of faults that the compiler's errors explain better. This ends that for the whole
// process.
void SilenceGrpcLog();

// Remote if the connection names a server.
std::unique_ptr<Compiler> MakeCompiler(const Connection& connection, int threads = 0);

// Adds a configuration file from disk, or Arm's sections if the path is "Arm/vela.ini" and no such file exists.
// Throws InputError.
void AddConfigFile(const std::string& path, v1::CompileOptions& options);

// Whether what a user gave as a board is the path of a file, rather than the name of a preset.
bool IsBoardFile(const std::string& board);

// Chooses a preset, or adds a board's file from disk. Throws InputError.
void SetBoard(const std::string& board, v1::CompileOptions& options);

}  // namespace carina::client
