# Each verb registers itself, so adding a file here adds a verb.
carina_program(carina carina_client carina_display carina_replay carina_self_test carina_verify)
