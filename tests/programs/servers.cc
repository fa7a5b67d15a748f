#include "tests/programs/servers.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>
#include <fstream>
#include <regex>
#include <sstream>

#include "core/base/error.h"
#include "os/files.h"

namespace carina::test {
namespace {

int FreePort() {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  CARINA_CHECK(bind(probe.get(), generic, size) == 0 && getsockname(probe.get(), generic, &size) == 0, "no free port");
  return ntohs(address.sin_port);
}

}  // namespace

ServerProcess::ServerProcess(std::string options) : options_(std::move(options)) { Restart(); }

void ServerProcess::Restart() {
  process_ = nullptr;
  process_ = std::make_unique<Process>(fmt::format("exec carina-server --listen {} --http {} --cache-dir cache {}",
                                                   address_, url_.substr(url_.rfind('/') + 1), options_),
                                       folder_.path());
  AwaitTrue("the server", [&] { return process_->out().ends_with("/\n") || process_->err().starts_with("error"); });
  CARINA_CHECK(!process_->out().empty(), "the server did not start: {}", process_->err());
  std::string word;
  std::istringstream(process_->out()) >> word >> word >> address_ >> word >> word >> url_;
  url_.pop_back();
}

double ServerProcess::Metric(const std::string& series) const {
  const std::string text = RunShell(fmt::format("curl -sS --noproxy '*' {}/metrics", url_)).out;
  CARINA_CHECK(!text.empty(), "{} has no metrics", url_);
  const size_t at = text.find("\n" + series + " ");
  return at == std::string::npos ? 0 : std::stod(text.substr(at + series.size() + 2));
}

void ServerProcess::AwaitMetric(const std::string& series, double value) const {
  AwaitTrue(fmt::format("{} to be {}", series, value), [&] { return Metric(series) == value; });
}

int64_t ServerProcess::PeakBytes() const {
  const std::string status = ReadFile(fmt::format("/proc/{}/status", process_->id()));
  return 1024 * std::stoll(status.substr(status.find("VmHWM:") + std::strlen("VmHWM:")));
}

std::vector<pid_t> ServerProcess::Workers() const {
  std::vector<pid_t> workers;
  for (const auto& thread : std::filesystem::directory_iterator(fmt::format("/proc/{}/task", process_->id()))) {
    std::ifstream children(thread.path() / "children");
    for (pid_t child = 0; children >> child;) workers.push_back(child);
  }
  return workers;
}

void ServerProcess::SignalWorkers(int signal) const {
  const std::vector<pid_t> workers = Workers();
  CARINA_CHECK(!workers.empty(), "the server has no workers");
  for (const pid_t worker : workers) kill(worker, signal);
}

RedisProcess::RedisProcess(std::string options, std::string config_file)
    : options_(std::move(options)), config_file_(std::move(config_file)), port_(FreePort()) {
  Restart();
}

void RedisProcess::Restart() {
  Stop();
  process_ = std::make_unique<Process>(
      fmt::format("exec redis-server {} --bind 127.0.0.1 {} {}", config_file_, config_file_.empty() ? "--save ''" : "",
                  fmt::format(fmt::runtime(options_), fmt::arg("port", port_), fmt::arg("other_port", FreePort()))),
      folder_.path());
  AwaitTrue("redis-server",
            [&] { return std::regex_search(process_->out(), std::regex("Ready to accept|Sentinel ID")); });
}

void MakeCertificates(const TempFolder& folder, const std::vector<std::string>& names) {
  const std::string request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 ";
  std::string script = request + "-subj /CN=authority -keyout ca.key -out ca.pem";
  for (const std::string& name : names) {
    script += fmt::format(
        " && {0} -subj /CN={1} -keyout {1}.key -out {1}.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        request, name);
  }
  const Outcome outcome = RunShell(script, folder.path());
  CARINA_CHECK(outcome.status == 0, "openssl failed: {}", outcome.err);
}

}  // namespace carina::test
