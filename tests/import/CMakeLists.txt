carina_test(import carina_import)
