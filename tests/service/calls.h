#pragma once

#include <grpcpp/grpcpp.h>

#include <string>

#include "carina/v1/compiler.grpc.pb.h"
#include "client/library/compiler.h"
#include "tests/programs/servers.h"

namespace carina::test {

// The example network.
const std::string& SampleModel();

// Each number gives options of its own, and so a job of its own.
v1::CompileOptions Variant(int number = 0);

// What compiling in process gives.
std::string ExpectedArtifact(int variant = 0, const std::string& model = SampleModel());

client::Compilation CompileWith(const client::Connection& connection, int variant = 0,
                                const std::string& model = SampleModel());

// kOk if it throws nothing.
Code CodeOf(const std::function<void()>& call);

// A stock stub, with default limits and no retries.
std::unique_ptr<v1::Compiler::Stub> StubOf(const ServerProcess& server);
std::unique_ptr<grpc::ClientContext> ContextWith(const std::string& token = "");

// With the model inline.
v1::CompileRequest InlineRequest(int variant = 0);

// Reads a stream to its end.
template <typename Message>
grpc::Status Drain(grpc::ClientReader<Message>& stream, std::vector<Message>* messages = nullptr) {
  for (Message message; stream.Read(&message);) {
    if (messages != nullptr) messages->push_back(message);
  }
  return stream.Finish();
}

}  // namespace carina::test
