# The quick check. The scripts in this folder are slow, and run under ./dev test-deploy.
add_test(NAME Deploy.AlertRules COMMAND promtool test rules ${CMAKE_CURRENT_SOURCE_DIR}/alerts_test.yaml)
