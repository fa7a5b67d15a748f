find_package(SQLite3 REQUIRED)

carina_library(store carina_server_base SQLite::SQLite3)
