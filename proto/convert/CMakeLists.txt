carina_library(convert carina_proto carina_config carina_firmware carina_os carina_core)
target_compile_definitions(carina_convert PRIVATE CARINA_VERSION="${PROJECT_VERSION}")
