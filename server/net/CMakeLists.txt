# OpenSSL comes with gRPC's libraries.
carina_library(net carina_server_base)
