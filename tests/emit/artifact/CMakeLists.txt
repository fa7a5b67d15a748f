carina_test(artifact carina_artifact)
