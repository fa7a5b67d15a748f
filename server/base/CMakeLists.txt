find_package(prometheus-cpp CONFIG REQUIRED)

carina_library(server_base carina_convert prometheus-cpp::core)
