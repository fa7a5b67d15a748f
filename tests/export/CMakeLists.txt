carina_test(export carina_export)
