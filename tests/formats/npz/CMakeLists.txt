carina_test(npz carina_npz)
