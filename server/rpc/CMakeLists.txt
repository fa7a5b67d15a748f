carina_library(rpc carina_jobs carina_net carina_grpc)
