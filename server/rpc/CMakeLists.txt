add_library(carina_health STATIC grpc/health/v1/health.proto)
protobuf_generate(TARGET carina_health)
target_include_directories(carina_health SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(carina_health PUBLIC carina_protobuf)
set_target_properties(carina_health PROPERTIES UNITY_BUILD OFF)

carina_library(rpc carina_jobs carina_net carina_grpc carina_health)
