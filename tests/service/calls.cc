#include "tests/service/calls.h"

#include "core/formats/tflite/example.h"
#include "os/files.h"

namespace carina::test {

const std::string& SampleModel() {
  static const std::string kModel(TextOf(ExampleNetwork()));
  return kModel;
}

v1::CompileOptions Variant(int number) {
  constexpr const char* kAccelerators[] = {"u55-128", "u55-256", "u65-256", "u55-64"};
  v1::CompileOptions options;
  options.set_accelerator(kAccelerators[number % 4]);
  options.set_arena_cache_size((1 << 20) + 1024 * number);
  return options;
}

std::string ExpectedArtifact(int variant, const std::string& model) { return CompileWith({}, variant, model).artifact; }

client::Compilation CompileWith(const client::Connection& connection, int variant, const std::string& model) {
  return client::MakeCompiler(connection, 1)
      ->Compile({.model = ViewOf(model), .model_name = "sample"}, Variant(variant));
}

Code CodeOf(const std::function<void()>& call) {
  try {
    call();
    return Code::kOk;
  } catch (const StatusError& error) {
    return error.code();
  }
}

std::unique_ptr<v1::Compiler::Stub> StubOf(const ServerProcess& server) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return v1::Compiler::NewStub(
      grpc::CreateCustomChannel(server.address(), grpc::InsecureChannelCredentials(), arguments));
}

std::unique_ptr<grpc::ClientContext> ContextWith(const std::string& token) {
  auto context = std::make_unique<grpc::ClientContext>();
  if (!token.empty()) context->AddMetadata("authorization", "Bearer " + token);
  return context;
}

v1::CompileRequest InlineRequest(int variant) {
  v1::CompileRequest request;
  request.mutable_model()->set_content(SampleModel());
  *request.mutable_options() = Variant(variant);
  return request;
}

}  // namespace carina::test
