carina_test(import carina_verify)
