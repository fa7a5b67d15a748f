carina_library(driver carina_schedule carina_package carina_ports carina_channels carina_lower carina_legalise
               carina_output_unit carina_artifact carina_firmware carina_frontend carina_verify)
carina_add_subdirectories()
